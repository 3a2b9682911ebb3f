#pragma once

#include "syntax/program.h"

namespace tegula::embed {

/// Gives a parameter the mode that `text` names, such as "wrap" or "constant(0.5)". Throws a UsageError if it is none.
void set_border(syntax::Arguments& arguments, const std::string& name, const std::string& text);

}  // namespace tegula::embed
