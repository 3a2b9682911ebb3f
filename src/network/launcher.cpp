#include "network/launcher.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <tuple>
#include <vector>

namespace tegula::network {
namespace {

std::optional<int> number_in(const char* variable) {
    const char* text = variable != nullptr ? std::getenv(variable) : nullptr;
    int value = 0;
    if (text == nullptr || std::from_chars(text, text + std::strlen(text), value).ec != std::errc())
        return std::nullopt;
    return value;
}

bool is_open_mpi_rank(pid_t process) {
    std::ifstream variables(fmt::format("/proc/{}/environ", process));
    for (std::string variable; std::getline(variables, variable, '\0');) {
        if (variable.starts_with("OMPI_COMM_WORLD_RANK=")) return true;
    }
    return false;
}

pid_t parent_of(pid_t process) {
    std::ifstream status(fmt::format("/proc/{}/status", process));
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with("PPid:")) return static_cast<pid_t>(std::strtol(line.c_str() + 5, nullptr, 10));
    }
    return 0;
}

/// Hardware threads, with those of one core together, and the cores of one socket.
std::vector<int> in_order_of_topology(const cpu_set_t& set) {
    std::vector<std::tuple<int, int, int>> places;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (!CPU_ISSET(cpu, &set)) continue;
        const auto first_number = [&](const char* file) {
            int number = 0;
            std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, file)) >> number;
            return number;
        };
        places.emplace_back(first_number("physical_package_id"), first_number("thread_siblings_list"), cpu);
    }
    std::sort(places.begin(), places.end());
    std::vector<int> cpus;
    cpus.reserve(places.size());
    for (const auto& place : places) cpus.push_back(std::get<2>(place));
    return cpus;
}

}  // namespace

std::optional<Launch> find_launch() {
    if (const char* setting = std::getenv("TEGULA_MPI"); setting != nullptr && std::strcmp(setting, "off") == 0)
        return std::nullopt;
    // Slurm's plain count of tasks is also set in a batch script, which is no rank.
    constexpr std::array<std::array<const char*, 2>, 5> conventions = {
        {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
         {"PMI_RANK", "PMI_SIZE"},
         {"PMIX_RANK", nullptr},
         {"PALS_RANKID", nullptr},
         {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};
    for (const auto& names : conventions) {
        const std::optional<int> rank = number_in(names[0]);
        const std::optional<int> size = number_in(names[1]);
        if (rank && (size || names[1] == nullptr)) return Launch{*rank, size.value_or(0)};
    }
    return std::nullopt;
}

bool is_launchers_child() { return number_in("OMPI_COMM_WORLD_RANK") && !is_open_mpi_rank(getppid()); }

void widen_default_binding() {
    const int rank = number_in("OMPI_COMM_WORLD_LOCAL_RANK").value_or(-1);
    const int ranks = number_in("OMPI_COMM_WORLD_LOCAL_SIZE").value_or(0);
    if (rank < 0 || rank >= ranks || std::getenv("OMPI_MCA_orte_bound_at_launch") == nullptr) return;
    for (const char* choice : {"hwloc_base_binding_policy", "hwloc_base_cpu_list", "hwloc_base_cpu_set",
                               "hwloc_base_bind_to_core", "hwloc_base_bind_to_socket", "rmaps_base_mapping_policy",
                               "rmaps_base_cpus_per_rank", "rmaps_rank_file_path", "orte_rankfile"}) {
        if (std::getenv(fmt::format("OMPI_MCA_{}", choice).c_str()) != nullptr) return;
    }
    // A script between the launcher and this process may have chosen the binding, as taskset or numactl does.
    pid_t launcher = getppid();
    cpu_set_t mine;
    cpu_set_t all;
    if (sched_getaffinity(0, sizeof mine, &mine) != 0) return;
    for (;; launcher = parent_of(launcher)) {
        if (launcher <= 1 || sched_getaffinity(launcher, sizeof all, &all) != 0) return;
        if (!is_open_mpi_rank(launcher)) break;
        if (!CPU_EQUAL(&mine, &all)) return;
    }
    if (CPU_COUNT(&mine) * ranks >= CPU_COUNT(&all)) return;
    const std::vector<int> cpus = in_order_of_topology(all);
    CPU_ZERO(&mine);
    for (std::size_t i = cpus.size() * rank / ranks; i < cpus.size() * (rank + 1) / ranks; ++i) CPU_SET(cpus[i], &mine);
    sched_setaffinity(0, sizeof mine, &mine);
}

}  // namespace tegula::network
