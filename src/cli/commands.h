#pragma once

// Each command writes to standard output only once it has succeeded, and throws an Error otherwise.

#include <filesystem>

#include "cli/console.h"
#include "cli/options.h"
#include "cli/patterns.h"
#include "cli/timing.h"

namespace tegula::cli {

void run(const Options& options, Console& console);
void explain(const Options& options, Console& console);
void bench(const Options& options, Console& console);
void compile(const Options& options, Console& console);
void calibrate(const Options& options, Console& console);
void devices(const Options& options, Console& console);

/// Tells the error of every file that has one, and gives whether there was none.
bool check(const Options& options, Console& console);

/// Tells the error of each run that has one and goes on. If any had, it ends with an Error that counts them.
void run_matches(const std::vector<Match>& matches, const Options& options, Console& console);

/// Reads, computes and writes side by side, a chunk at a time.
void run_stream(const Options& options, Console& console);

/// Whether FILE[:NAME] is a StreamIt program, which has commands of its own.
bool is_streamit(const std::string& program);
void run_graph(const Options& options, Console& console);
void explain_graph(const Options& options, Console& console);
void bench_graph(const Options& options, Console& console);
/// Throws the file's first error, or gives its top-level streams. It may need others of `all` the files.
std::vector<std::string> check_graph(const std::string& path, std::vector<std::string> all);

/// A plan as `explain` prints it.
std::string describe_plan(const std::string& kernel, const plan::Report& report);
/// Its kernels under a title, its runners-up and its dropped pins.
std::string describe_choices(const std::string& title, const plan::Report& report);
/// The path, once its folder exists and can be written.
std::filesystem::path writable_calibration(std::filesystem::path file);
/// Writes the page, if `--html` asks for one, and says whether that took standard output.
bool write_page(const Options& options, const std::function<std::string()>& page, Console& console);
/// Times the jobs that `prepare` makes, and prints what `bench` does.
void bench_jobs(const std::string& name, const JobMaker& prepare, const Options& options, Console& console);

void note_dropped_pins(const std::vector<plan::DroppedPin>& pins, const io::Notices& notices);

/// Plans and compiles the call, with a note for each pin that the plan dropped.
std::unique_ptr<driver::Job> prepare_job(const ir::Call& call, const Options& options, Console& console);

}  // namespace tegula::cli
