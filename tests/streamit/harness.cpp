#include "streamit/harness.h"

#include <cmath>
#include <cstdlib>
#include <random>

#include "io/scratch.h"
#include "runtime/backend.h"

namespace tegula::test {

streamit::Program program_of(const std::string& source) { return streamit::Program::parse({{"test.str", source}}); }

std::string file_text(const std::string& path_in_project) {
    return contents_of(TEGULA_SOURCE_DIR "/" + path_in_project);
}

Ran run(const std::string& source, const Words& input, const Way& way) {
    driver::Options options{.target = way.target, .schedule = plan::parse_schedule(way.schedule)};
    if (way.target == driver::Target::OpenCl) options.device = "h100";
    const streamit::Compiled graph = way.laid_out_for_gpu
                                         ? program_of(source).compile("", {.gpu = true})
                                         : stream::compile_graph(program_of(source), "", options, true);
    Ran ran;
    std::int64_t taken = 0;
    stream::Ports ports;
    ports.read = [&](int node, std::int64_t items) {
        const streamit::DataType* item = graph.analysis->graph.nodes[node].output_type;
        Array words = Array::zeros(item->storage, {std::min(items * item->words, std::ssize(input) - taken)});
        for (std::int64_t i = 0; i < words.size(); ++i, ++taken) {
            words.set(i, is_float(words.type) ? Scalar::real(words.type, input[taken])
                                              : Scalar::integer(words.type, std::llround(input[taken])));
        }
        return words;
    };
    ports.write = [&](int, const Array& words) {
        for (std::int64_t i = 0; i < words.size(); ++i) ran.output.push_back(words.at(i).as_double());
    };
    ports.print = [&](const std::string& text) { ran.printed += text; };
    ran.outcome = stream::run_graph(graph, options, ports, way.limits);
    return ran;
}

Words noise(std::size_t count, int least, int most, double scale) {
    std::mt19937 random(count);
    Words words(count);
    for (double& word : words) word = (least + static_cast<int>(random() % (most - least + 1))) / scale;
    return words;
}

std::vector<driver::Target> targets(bool everyday) {
    std::vector<driver::Target> all = {driver::Target::Interp};
    if (everyday || exhaustive()) all.push_back(driver::Target::Cpu);
    if (exhaustive() && !runtime::opencl_devices().devices.empty()) all.push_back(driver::Target::OpenCl);
    return all;
}

void expect_words(const Words& got, const Words& wanted, double tolerance, std::size_t slack) {
    ASSERT_LE(got.size(), wanted.size());
    ASSERT_GE(got.size() + slack, wanted.size());
    for (std::size_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got[i], wanted[i], tolerance) << "at word " << i;
}

}  // namespace tegula::test
