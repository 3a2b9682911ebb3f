#pragma once

// The interpreter's variables. While one is *held*, as an Each holds those declared outside it, its writes wait aside
// and plain reads do not see them.

#include <string>
#include <utility>
#include <vector>

#include "ir/ir.h"

namespace tegula::interp {

class ScalarVariable {
public:
    void assign(Scalar value) { value_ = value; }
    Scalar read(bool latest) const { return latest && held_ ? pending() : value_; }
    void write(ir::Update update, Scalar value);

    /// False if it was held already.
    bool hold();
    void release();

private:
    Scalar pending() const;
    void set_pending(Scalar value);

    Scalar value_;
    bool held_ = false;
    Scalar pending_;
    /// The pending value of a float. Sums gather here, so that a long one is more accurate than any target's.
    long double wide_ = 0;
};

/// Elements are named by their flat index. Copies share their data until one of them is written.
class ArrayVariable {
public:
    ArrayVariable() = default;
    /// An array without data is all zeros.
    ArrayVariable(Array array, std::string purpose) : array_(std::move(array)), purpose_(std::move(purpose)) {}

    const Shape& shape() const { return array_.shape; }
    void clear() { array_.data.reset(); }
    void assign(const ArrayVariable& other);
    Scalar read(std::int64_t index, bool latest) const;
    void write(std::int64_t index, ir::Update update, Scalar value);

    /// False if it was held already. Holding and releasing cost as much as the writes between them, not as the array.
    /// Float sums in a total are compensated, so that a long one is more accurate than any target's.
    bool hold(bool is_total);
    void release();

    /// The array, with data that nothing else shares.
    const Array& own();

private:
    void set_aside(std::int64_t index, Scalar value);
    void add_aside(std::int64_t index, double term);

    Array array_;
    std::string purpose_;
    bool held_ = false;
    bool is_total_ = false;
    Array pending_;                                            ///< Valid where `is_pending_`.
    std::vector<bool> is_pending_;                             ///< Empty until the first held write.
    std::vector<std::pair<std::int64_t, std::int64_t>> runs_;  ///< The pending elements, as half-open stretches.
    /// What rounding has taken from each pending float sum, and the next term gives back. Empty until the first sum.
    Array lost_;
};

}  // namespace tegula::interp
