#include "support/own_folder.h"

#include <dlfcn.h>
#include <link.h>

namespace tegula {

std::filesystem::path own_folder() {
    static const char anchor = 0;
    Dl_info info{};
    link_map* object = nullptr;
    dladdr1(&anchor, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
    // The loader has no name for the program itself.
    const bool is_library = object != nullptr && object->l_name[0] != '\0';
    std::error_code ignored;
    return std::filesystem::canonical(is_library ? object->l_name : "/proc/self/exe", ignored).parent_path();
}

}  // namespace tegula
