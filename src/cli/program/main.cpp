#include "cli/main.h"

int main(int count, char** words) { return tegula::cli::run_command(count, words); }
