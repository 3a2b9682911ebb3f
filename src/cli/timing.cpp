#include "cli/timing.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

namespace tegula::cli {
namespace {

/// Without --runs, short calls repeat until the median is steady or the user would start to wait.
constexpr int least_runs = 3;
constexpr int most_runs = 1000;
constexpr double patience_seconds = 0.5;

/// The same for the rounds of a sweep, whose patience is for each candidate.
constexpr int least_rounds = 5;
constexpr int most_rounds = 15;
constexpr double visit_seconds = 0.01;
/// From this round on, a candidate whose best time is this many times the best median is timed no more.
constexpr int first_round_of_leaving = 2;
constexpr double hopeless_slowdown = 1.6;

double agreed_since(Clock::time_point start, const Agreement& agree) {
    return agree ? agree(seconds_since(start)) : seconds_since(start);
}

double time_once(driver::Job& job, const Agreement& agree) {
    if (agree) agree(0);  // So that all start together.
    const Clock::time_point start = Clock::now();
    job.run();
    return agreed_since(start, agree);
}

void summarise(Timing& timing, std::vector<double> times) {
    std::ranges::sort(times);
    timing.median_seconds = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
    timing.best_seconds = times.front();
    timing.runs = static_cast<int>(times.size());
}

/// How far apart two schedules are: by the ratio of their depths, if they have one form of kernel.
double distance(const plan::Schedule& a, const plan::Schedule& b) {
    if (a.fuse != b.fuse || a.tiling != b.tiling || a.memory != b.memory) return std::numeric_limits<double>::max();
    return std::abs(std::log(a.depth.value_or(1)) - std::log(b.depth.value_or(1)));
}

}  // namespace

void fill_seeded(const Array& array, std::mt19937_64& random) {
    const Type type = part_type(array.type);
    const std::int64_t count = array.bytes() / byte_size(type);
    if (type == Type::F32) {
        std::generate_n(array.as<float>(), count, [&] { return static_cast<float>(random() >> 40) * 0x1p-24F; });
    } else if (type == Type::F64) {
        std::generate_n(array.as<double>(), count, [&] { return static_cast<double>(random() >> 11) * 0x1p-53; });
    } else {
        // Every page is written, or reads would be served from one shared page of zeros.
        const int width = byte_size(type);
        for (std::int64_t i = 0; i < count; ++i) array.data.get()[i * width] = static_cast<std::byte>(random() >> 63);
    }
}

Timing time_job(driver::Job& job, int runs, Console& console, const Agreement& agree) {
    console.begin("warming up");
    job.run([&](double fraction) { console.advance(fraction); });

    console.begin("timing");
    std::vector<double> times;
    const Clock::time_point start = Clock::now();
    for (double done = 0; done < 1;) {
        times.push_back(time_once(job, agree));
        const auto made = static_cast<double>(times.size());
        done = runs > 0 ? made / runs
                        : std::min(made / least_runs,
                                   std::max(made / most_runs, agreed_since(start, agree) / patience_seconds));
        console.advance(done);
    }
    Timing timing{job.report().schedule, job.report().predicted_seconds};
    summarise(timing, std::move(times));
    return timing;
}

std::vector<plan::Candidate> spanning_candidates(const plan::Report& report, int count) {
    struct Rival {
        plan::Candidate candidate;
        plan::Schedule schedule;
        double gap = 0;  ///< To the nearest that is taken.
    };
    std::vector<plan::Candidate> taken = {{report.schedule, report.predicted_seconds}};
    const plan::Schedule first = plan::parse_schedule(report.schedule);
    std::vector<Rival> rest;
    for (const plan::Candidate& candidate : report.candidates) {
        const plan::Schedule schedule = plan::parse_schedule(candidate.schedule);
        if (candidate.schedule != report.schedule) rest.push_back({candidate, schedule, distance(schedule, first)});
    }
    for (bool nearest = false; !rest.empty() && std::ssize(taken) < count;) {
        // Of equals this finds the first, which is the one that the model prefers.
        auto next = std::ranges::max_element(rest, {}, &Rival::gap);
        if (next->gap < std::numeric_limits<double>::max()) nearest = !nearest;
        if (nearest) next = rest.begin();
        const Rival chosen = *next;
        rest.erase(next);
        taken.push_back(chosen.candidate);
        for (Rival& rival : rest) rival.gap = std::min(rival.gap, distance(rival.schedule, chosen.schedule));
    }
    std::ranges::stable_sort(taken.begin() + 1, taken.end(), {}, &plan::Candidate::predicted_seconds);
    return taken;
}

std::vector<Timing> time_candidates(const JobMaker& prepare, const driver::Options& options,
                                    const std::vector<plan::Candidate>& candidates, int runs, Console& console,
                                    const Agreement& agree) {
    std::vector<Timing> timings(candidates.size());
    std::vector<std::vector<double>> times(candidates.size());
    // The next job is prepared before the last one goes, which keeps a GPU's context open.
    std::unique_ptr<driver::Job> job;
    const auto visit = [&](std::size_t number) {
        driver::Options pinned = options;
        if (number > 0) pinned.schedule = plan::parse_schedule(candidates[number].schedule);
        job = prepare(pinned);
        job->run();
        const Clock::time_point start = Clock::now();
        do {
            times[number].push_back(time_once(*job, agree));
        } while (runs == 0 && agreed_since(start, agree) < visit_seconds);
        timings[number] = {candidates[number].schedule, job->report().predicted_seconds};
        summarise(timings[number], times[number]);
    };

    console.begin("timing candidates");
    std::vector<std::size_t> order(candidates.size());
    std::iota(order.begin(), order.end(), 0);
    std::mt19937 random;
    const Clock::time_point start = Clock::now();
    const int rounds = runs > 0 ? runs : least_rounds;
    const auto has_time = [&] {
        return agreed_since(start, agree) < patience_seconds * static_cast<double>(candidates.size());
    };
    for (int round = 0; round < rounds || (runs == 0 && round < most_rounds && has_time()); ++round) {
        if (runs == 0 && round >= first_round_of_leaving) {
            const double limit =
                hopeless_slowdown * std::ranges::min(timings, {}, &Timing::median_seconds).median_seconds;
            std::erase_if(order, [&](std::size_t i) { return i > 0 && timings[i].best_seconds > limit; });
        }
        std::ranges::shuffle(order, random);
        for (std::size_t i = 0; i < order.size(); ++i) {
            visit(order[i]);
            console.advance(
                std::min(1.0, (round + static_cast<double>(i + 1) / static_cast<double>(order.size())) / rounds));
        }
    }
    return timings;
}

}  // namespace tegula::cli
