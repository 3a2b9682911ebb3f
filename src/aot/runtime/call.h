// One call of a plan. Arrays are values: they share a block until one of them is written. Nothing here throws: after a
// failure every step does nothing, and the status says why.

/// One of the caller's arrays.
struct Given {
    Block block;
    Location location{};

    Given(const void* memory, i64 bytes) {
        block.memory = const_cast<void*>(memory);
        block.bytes = bytes;
    }

    bool overlaps(const Given& other) const {
        return block.bytes > 0 && other.block.bytes > 0 && location.whole == other.location.whole &&
               location.offset < other.location.offset + (u64)other.block.bytes &&
               other.location.offset < location.offset + (u64)block.bytes;
    }
};

struct Givens {
    Given* first = nullptr;
    Given* last = nullptr;

    Givens() = default;
    template <size_t count>
    Givens(Given (&all)[count]) : first(all), last(all + count) {}
    Given* begin() const { return first; }
    Given* end() const { return last; }
};

/// A variable of the program.
struct Array {
    i64 bytes = 0;
    Block* block = nullptr;
    bool is_known = false;  ///< It is a scalar, and `bits` has its value.
    u64 bits = 0;
    bool is_in_constant_memory = false;
};

/// How a kernel uses one of its buffers.
struct Use {
    enum Kind { Reads, Shares, Replaces, Updates, Duplicates, Record } kind;
    Array* array = nullptr;
    Array* donor = nullptr;  ///< Its memory will do, if no other array shares it.
    i64 room = 0;            ///< If not 0, it is read from that much constant memory, if it fits.
    const void* symbol = nullptr;
};

/// Its value from before the launch.
Use reads(Array& array) { return {Use::Reads, &array}; }

Use reads_constant(Array& array, i64 room, const void* symbol = nullptr) {
    return {Use::Reads, &array, nullptr, room, symbol};
}

/// Its memory as it is, whoever shares that.
Use shares(Array& array) { return {Use::Shares, &array}; }

/// Memory for its next value, all of which the kernel sets.
Use replaces(Array& array, Array* donor = nullptr) { return {Use::Replaces, &array, donor}; }

/// Its value, for the kernel to change in place.
Use updates(Array& array) { return {Use::Updates, &array, &array}; }

/// A copy of its value, for the kernel to change.
Use duplicates(Array& array) { return {Use::Duplicates, &array}; }

/// Where a kernel reports a failed check.
Use failures() { return {Use::Record}; }

class Call {
public:
    /// A plan runs twice. The first time is a rehearsal that launches nothing: it finds the blocks in which the results
    /// end up, so that those can be the caller's own memory and nothing is copied.
    template <class Plan>
    static int run(Device device, Givens parameters, Givens results, const Plan& plan) {
        for (const Givens& arrays : {parameters, results}) {
            for (Given& given : arrays) {
                if (given.block.bytes >= most_bytes) return TEGULA_BAD_SIZE;
                if (given.block.bytes == 0) continue;
                if (given.block.memory == nullptr) return TEGULA_BAD_POINTER;
                if (const int status = device.locate(given.block.memory, given.block.bytes, given.location))
                    return status;
            }
        }
        int status = device.open();
        if (status == TEGULA_OK) {
            Call call(device, parameters, results);
            call.start(true);
            plan(call);
            call.start(false);
            plan(call);
            status = call.status_;
        }
        return device.close(status);
    }

    bool ok() const { return status_ == TEGULA_OK; }

    Array parameter(int number) {
        Block& given = parameters_.first[number].block;
        Array array{given.bytes};
        if (given.bytes > 0 && Device::can_read(given.memory)) {
            hold(array, &given);
        } else {
            hold(array, take(given.bytes));
            copy(array.block, &given);
        }
        return array;
    }

    template <class T, size_t count>
    Array table(const T (&values)[count]) {
        Array array{sizeof values};
        Block* block = find([&](const Block& other) { return other.table == values; });
        if (block == nullptr && ok()) block = add_block();
        if (block != nullptr && block->table == nullptr) {
            block->bytes = array.bytes;
            block->claimed = true;
            if (allocate(*block)) status_ = device_.upload(block->own, values, array.bytes);
            if (ok()) block->table = values;
        }
        if (ok()) block->memory = block->own;
        hold(array, block);
        return array;
    }

    /// Gives an array memory that holds anything.
    void declare(Array& array) {
        release(array);
        hold(array, take(array.bytes));
    }

    void clear(Array& array) {
        declare(array);
        if (acts()) status_ = device_.clear(array.block->memory, array.bytes);
    }

    void assign(Array& to, const Array& from) { hold(to, from.block); }

    void release(Array& array) { hold(array, nullptr); }

    /// A scalar that a kernel has worked out.
    template <class T>
    T value(Array& scalar) {
        if (rehearsing_) status_ = cut_short;
        if (!scalar.is_known) {
            listen();
            scalar.bits = 0;
            if (ok() && scalar.block != nullptr)
                status_ = device_.download(&scalar.bits, scalar.block->memory, sizeof(T));
            scalar.is_known = true;
        }
        T result;
        memcpy(&result, &scalar.bits, sizeof result);
        return result;
    }

    template <class Kernel>
    void launch(Kernel kernel, Grid grid, std::initializer_list<Use> uses, std::initializer_list<Word> scalars = {}) {
        void* buffers[most_buffers];
        i64 words[most_scalars + 1];
        bind(uses, buffers);
        int count = 0;
        for (const Word& scalar : scalars) words[count++] = scalar.bits;
        if (acts() && grid.tasks > 0) status_ = device_.launch(kernel, grid, buffers, (int)uses.size(), words, count);
        if (unheard_launches_ >= Device::launches_between_checks) listen();
    }

    /// Hands memory from some arrays to others, as a launch would.
    void hand_over(std::initializer_list<Use> uses) { bind(uses, nullptr); }

    /// Finds out whether a check has failed.
    void listen() {
        if (unheard_launches_ == 0 || !acts()) return;
        unheard_launches_ = 0;
        i64 site = 0;
        status_ = device_.download(&site, device_.record(), sizeof site);
        if (ok() && site != 0) status_ = TEGULA_FIRST_CHECK + (int)site - 1;
    }

    /// Ends the plan with the values of its results.
    void finish(std::initializer_list<Array*> values) {
        listen();
        ++clock_;
        for (Array* value : values) {
            if (value->block == nullptr) clear(*value);
            if (ok()) value->block->last_use = INT64_MAX;
        }
        Given* result = results_.first;
        for (Array* value : values) {
            if (ok() && rehearsing_) find_home(*value->block, *result);
            if (acts() && is_in_the_way(*value->block, *result)) {
                Block* aside = take(value->bytes);
                copy(aside, value->block);
                hold(*value, aside);
            }
            ++result;
        }
        result = results_.first;
        for (Array* value : values) {
            if (acts() && value->block->memory != result->block.memory) copy(&result->block, value->block);
            ++result;
        }
    }

private:
    /// Beside more launches than this, a last copy is nothing.
    static constexpr i64 longest_rehearsal = 1000;
    static constexpr int cut_short = -1;

    Call(Device& device, Givens parameters, Givens results)
        : device_(device), parameters_(parameters), results_(results) {
        for (Block* block = device_.blocks(); block != nullptr; block = block->next) {
            block->claimed = block->table != nullptr;
            block->home = nullptr;
        }
        // A parameter that is also a result may be changed in place.
        for (Given& parameter : parameters_) {
            int overlaps = 0;
            for (const Given& other : parameters_) overlaps += parameter.overlaps(other) ? 1 : 0;
            for (const Given& result : results_) {
                const Block& block = result.block;
                if (overlaps == 1 && block.memory == parameter.block.memory && block.bytes == parameter.block.bytes)
                    parameter.block.writable = Device::can_write(block.memory, block.bytes);
            }
        }
    }

    void start(bool rehearsing) {
        rehearsing_ = rehearsing;
        status_ = TEGULA_OK;
        clock_ = unheard_launches_ = 0;
        for (Block* block = device_.blocks(); block != nullptr; block = block->next) block->holders = 0;
        for (Given& parameter : parameters_) parameter.block.holders = 0;
    }

    bool acts() const { return ok() && !rehearsing_; }

    static void hold(Array& array, Block* block) {
        if (block != nullptr) ++block->holders;
        if (array.block != nullptr) --array.block->holders;
        array.block = block;
        array.is_known = false;
    }

    template <class Test>
    Block* find(const Test& test) {
        Block* block = device_.blocks();
        while (block != nullptr && !test(*block)) block = block->next;
        return block;
    }

    /// Null if there is no memory.
    Block* add_block() {
        Block** last = &device_.blocks();
        while (*last != nullptr) last = &(*last)->next;
        *last = (Block*)malloc(sizeof(Block));
        if (*last == nullptr) status_ = TEGULA_NO_MEMORY;
        if (*last != nullptr) **last = Block();
        return *last;
    }

    /// Before the call takes new memory, it gives back what only earlier calls had a use for.
    bool allocate(Block& wanting) {
        if (!ok() || wanting.own != nullptr) return ok();
        for (Block** link = &device_.blocks(); *link != nullptr;) {
            Block* block = *link;
            if (block->claimed) {
                link = &block->next;
            } else {
                *link = block->next;
                free_block(block, Device::free_memory);
            }
        }
        // A kernel may touch a whole word at the end of an array, or one element of an empty one.
        wanting.capacity = (wanting.bytes / 16 + 1) * 16;
        status_ = wanting.bytes < most_bytes ? device_.allocate(wanting.own, wanting.capacity) : TEGULA_NO_MEMORY;
        return ok();
    }

    /// A block that nothing holds, or null. The rehearsal and the run are given the same ones in the same order.
    Block* take(i64 bytes) {
        if (!ok()) return nullptr;
        Block* block = find([&](const Block& other) {
            return other.claimed && other.table == nullptr && other.holders == 0 && other.bytes == bytes;
        });
        if (block == nullptr) {
            block = find([&](const Block& other) {
                return !other.claimed &&
                       (other.own == nullptr || (bytes < other.capacity && other.capacity <= 2 * bytes + 16));
            });
        }
        if (block == nullptr) block = add_block();
        if (block == nullptr) return nullptr;
        block->bytes = bytes;
        block->claimed = block->writable = true;
        if (rehearsing_) return block;
        const bool goes_home = block->home != nullptr && clock_ > block->home_busy_until;
        if (!goes_home && !allocate(*block)) return nullptr;
        block->memory = goes_home ? block->home : block->own;
        return block;
    }

    void copy(Block* to, Block* from) {
        from->last_use = max(from->last_use, clock_);
        if (acts() && to->bytes > 0) status_ = device_.copy(to->memory, from->memory, to->bytes);
    }

    void* readable(const Use& use) {
        Array& array = *use.array;
        if (array.block == nullptr) declare(array);
        if (!ok()) return nullptr;
        array.block->last_use = max(array.block->last_use, clock_);
        if (use.kind == Use::Shares) array.is_known = false;
        if (use.room == 0 || rehearsing_) return array.block->memory;
        if (array.bytes > use.room) return device_.record();
        if (!array.is_in_constant_memory) status_ = device_.fill_constant(use.symbol, array.block->memory, array.bytes);
        array.is_in_constant_memory = true;
        return array.block->memory;
    }

    /// `bystanders` may share the donor's memory without harm.
    Block* writable(const Use& use, std::initializer_list<Use> bystanders) {
        Block* block = use.donor != nullptr ? use.donor->block : nullptr;
        int sharers = 1;
        for (const Use& other : bystanders)
            sharers += other.kind == Use::Shares && other.array != use.donor && other.array->block == block ? 1 : 0;
        if (block != nullptr && block->writable && block->holders == sharers) {
            block->last_use = max(block->last_use, clock_);
            return block;
        }
        block = take(use.array->bytes);
        if (use.kind != Use::Replaces && use.array->block != nullptr) copy(block, use.array->block);
        return block;
    }

    /// Finds a launch's memory, and gives the arrays that it writes their new blocks.
    void bind(std::initializer_list<Use> uses, void** buffers) {
        if (++clock_ > longest_rehearsal && rehearsing_) status_ = cut_short;
        Array written[most_buffers];
        bool can_fail = false;
        for (size_t i = 0; i < uses.size() && ok(); ++i) {
            const Use& use = uses.begin()[i];
            void* memory = nullptr;
            if (use.kind == Use::Record) {
                memory = device_.record();
                can_fail = true;
            } else if (use.kind == Use::Reads || use.kind == Use::Shares) {
                memory = readable(use);
            } else {
                hold(written[i], writable(use, buffers == nullptr ? uses : std::initializer_list<Use>()));
                if (ok()) memory = written[i].block->memory;
            }
            if (buffers != nullptr) buffers[i] = memory;
        }
        for (size_t i = 0; i < uses.size(); ++i) {
            if (written[i].block != nullptr) hold(*uses.begin()[i].array, written[i].block);
            release(written[i]);
        }
        if (can_fail || unheard_launches_ > 0) ++unheard_launches_;
    }

    void find_home(Block& block, const Given& result) {
        if (!block.claimed || block.home != nullptr || block.bytes == 0 ||
            !Device::can_write(result.block.memory, block.bytes))
            return;
        block.home = result.block.memory;
        block.home_busy_until = -1;
        for (const Given& parameter : parameters_) {
            if (parameter.overlaps(result))
                block.home_busy_until = max(block.home_busy_until, parameter.block.last_use);
        }
    }

    /// Whether a result's value lies in a parameter's memory, where the copying of the results would overwrite it.
    bool is_in_the_way(const Block& value, const Given& result) const {
        for (const Given& parameter : parameters_) {
            if (&parameter.block != &value || value.memory == result.block.memory) continue;
            for (const Given& other : results_) {
                if (parameter.overlaps(other)) return true;
            }
        }
        return false;
    }

    Device& device_;
    Givens parameters_;
    Givens results_;
    bool rehearsing_ = false;
    int status_ = TEGULA_OK;
    i64 clock_ = 0;             ///< Counts the launches.
    i64 unheard_launches_ = 0;  ///< Since the first that may have failed.
};
