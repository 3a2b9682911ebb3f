#pragma once

namespace tegula::device {

struct Cpu;

/// How many processes of the same run work beside each other, counting this one.
struct Sharing {
    int on_node = 1;
    double on_last_cache = 1;
};

/// Leaves the host's description with this process's share of the last cache and of the memory's bandwidth.
void take_share(Cpu& cpu, const Sharing& sharing);

}  // namespace tegula::device
