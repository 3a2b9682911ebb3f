#pragma once

namespace tegula::cli {

/// The whole command, for a process that does nothing else. Gives its exit status.
int run_command(int count, char** words);

}  // namespace tegula::cli
