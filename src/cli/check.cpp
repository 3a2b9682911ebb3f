#include "cli/commands.h"
#include "cli/json.h"
#include "syntax/program.h"

namespace tegula::cli {

bool check(const Options& options, Console& console) {
    console.begin("checking");
    std::vector<CheckedFile> sound;
    for (const std::string& path : options.arguments) {
        try {
            if (is_streamit(path)) {
                sound.push_back({path, check_graph(path, options.arguments)});
                continue;
            }
            const syntax::Program program = syntax::Program::load(path);
            program.check();
            sound.push_back({path, program.kernels()});
        } catch (const Error& error) {
            console.tell(std::string(error.what()) + "\n");
        }
    }
    if (sound.size() < options.arguments.size()) return false;
    if (options.json) console.print(check_json(sound));
    return true;
}

}  // namespace tegula::cli
