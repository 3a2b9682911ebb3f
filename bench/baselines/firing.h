#pragma once

// Stream graphs run in the classic way: on one thread, each filter, splitter and joiner fires in turn, from one buffer
// into the next. Rates are constants, and each fires for a whole batch of items at once, so that its loop can be
// vectorised while the buffers stay in cache.

#include <functional>
#include <limits>
#include <memory>

#include "call.h"

namespace baseline {

/// The items between two nodes, which lie in [head, tail).
template <class T>
struct Tape {
    std::vector<T> storage;  ///< Empty if the items lie in the program's input or output.
    T* head = nullptr;
    T* tail = nullptr;
    bool is_output = false;

    long size() const { return tail - head; }

    /// Where the next `count` items go.
    T* extend(long count) {
        if (!is_output) {
            const long kept = size();
            std::copy(head, tail, storage.data());
            if (std::ssize(storage) < kept + count) storage.resize(kept + count);
            head = storage.data();
            tail = head + kept;
        }
        tail += count;
        return tail - count;
    }
};

class Graph {
public:
    /// `work(from, to)` is one firing.
    template <class Out, long pop, long push, long peek = pop, class In, class Work>
    Tape<Out>* filter(Tape<In>* in, Work work) {
        auto* out = tape<Out>();
        nodes_.emplace_back([=] {
            const long firings = in->size() < peek ? 0 : (in->size() - peek) / pop + 1;
            fire<pop, push>(in->head, out->extend(firings * push), firings, work);
            in->head += firings * pop;
        });
        return out;
    }

    template <class T>
    Tape<T>* identity(Tape<T>* in) {
        return filter<T, 1, 1>(in, [](const T* from, T* to) { *to = *from; });
    }

    /// A split-join of `ways` branches, which `branch(number, tape)` builds. A `split` weight of 0 duplicates.
    template <long ways, long split, long join, class T, class Branch>
    Tape<T>* split_join(Tape<T>* in, Branch branch) {
        std::array<Tape<T>*, ways> tapes{};
        for (auto& each : tapes) each = tape<T>();
        nodes_.emplace_back([=] {
            if constexpr (split == 0) {
                for (Tape<T>* each : tapes) std::copy(in->head, in->tail, each->extend(in->size()));
                in->head = in->tail;
            } else {
                const long firings = in->size() / (ways * split);
                for (long way = 0; way < ways; ++way) {
                    T* to = tapes[way]->extend(firings * split);
                    fire<ways * split, split>(in->head + way * split, to, firings, copy<split, T>);
                }
                in->head += firings * ways * split;
            }
        });
        for (long way = 0; way < ways; ++way) tapes[way] = branch(way, tapes[way]);
        auto* out = tape<T>();
        nodes_.emplace_back([=] {
            long firings = std::numeric_limits<long>::max();
            for (Tape<T>* each : tapes) firings = std::min(firings, each->size() / join);
            T* to = out->extend(firings * ways * join);
            for (long way = 0; way < ways; ++way) {
                fire<join, ways * join>(tapes[way]->head, to + way * join, firings, copy<join, T>);
                tapes[way]->head += firings * join;
            }
        });
        return out;
    }

    /// Times the graph that `build(graph, input)` makes, on the call's input. It gives no more items than it takes.
    template <class In, class Build>
    static void measure(const Call& call, Build build) {
        constexpr long items = sizes[0], batch = 2048;
        Graph graph;
        auto* in = graph.tape<In>();
        auto* out = build(graph, in);
        using Out = std::remove_pointer_t<decltype(out->head)>;
        In* input = const_cast<In*>(call.argument<In>("input", items));
        Out* output = allocate<Out>(items);
        out->is_output = true;
        call.measure<Out>({{output, items}}, [&] {
            for (const auto& empty : graph.emptiers_) empty();
            in->head = input;
            out->head = out->tail = output;
            for (long done = 0; done < items; done += batch) {
                in->tail = input + std::min(done + batch, items);
                for (const auto& node : graph.nodes_) node();
            }
        });
    }

private:
    template <long count, class T>
    static constexpr auto copy = [](const T* from, T* to) {
        for (long i = 0; i < count; ++i) to[i] = from[i];
    };

    template <long pop, long push, class In, class Out, class Work>
    static void fire(const In* __restrict from, Out* __restrict to, long firings, Work work) {
        for (long i = 0; i < firings; ++i) work(from + i * pop, to + i * push);
    }

    template <class T>
    Tape<T>* tape() {
        const auto made = std::make_shared<Tape<T>>();
        emptiers_.emplace_back([made] { made->head = made->tail; });
        return made.get();
    }

    std::vector<std::function<void()>> nodes_;     ///< Producers come before their consumers.
    std::vector<std::function<void()>> emptiers_;  ///< These own the tapes.
};

}  // namespace baseline
