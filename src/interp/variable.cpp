#include "interp/variable.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "ir/fold.h"

namespace tegula::interp {
namespace {

Scalar updated(Scalar old, ir::Update update, Scalar value) {
    return update == ir::Update::Set ? value : ir::fold(ir::operation_of(update), value.type, std::array{old, value});
}

}  // namespace

void ScalarVariable::write(ir::Update update, Scalar value) {
    if (!held_) {
        value_ = updated(value_, update, value);
    } else if (update == ir::Update::Add && is_float(value.type)) {
        wide_ += value.as_double();
    } else {
        set_pending(updated(pending(), update, value));
    }
}

bool ScalarVariable::hold() {
    if (std::exchange(held_, true)) return false;
    set_pending(value_);
    return true;
}

void ScalarVariable::release() {
    value_ = pending();
    held_ = false;
}

Scalar ScalarVariable::pending() const {
    return is_float(value_.type) ? Scalar::real(value_.type, static_cast<double>(wide_)) : pending_;
}

void ScalarVariable::set_pending(Scalar value) {
    pending_ = value;
    if (is_float(value.type)) wide_ = value.as_double();
}

void ArrayVariable::assign(const ArrayVariable& other) {
    if (!held_) {
        array_.data = other.array_.data;
        return;
    }
    for (std::int64_t index = 0, size = array_.size(); index < size; ++index) {
        set_aside(index, other.read(index, false));
    }
}

Scalar ArrayVariable::read(std::int64_t index, bool latest) const {
    if (latest && !runs_.empty() && is_pending_[index]) return pending_.at(index);
    return array_.data ? array_.at(index) : Scalar::integer(array_.type, 0);
}

void ArrayVariable::write(std::int64_t index, ir::Update update, Scalar value) {
    if (is_total_ && update == ir::Update::Add) return add_aside(index, value.as_double());
    if (update != ir::Update::Set) value = updated(read(index, true), update, value);
    if (held_) {
        set_aside(index, value);
    } else {
        own().set(index, value);
    }
}

void ArrayVariable::set_aside(std::int64_t index, Scalar value) {
    if (!pending_.data) {
        pending_ = Array::zeros(array_.type, array_.shape, purpose_);
        is_pending_.resize(array_.size());
    }
    pending_.set(index, value);
    if (lost_.data) lost_.as<double>()[index] = 0;
    if (is_pending_[index]) return;
    is_pending_[index] = true;
    if (runs_.empty() || runs_.back().second != index) runs_.emplace_back(index, index);
    ++runs_.back().second;
}

void ArrayVariable::add_aside(std::int64_t index, double term) {
    if (!lost_.data) lost_ = Array::zeros(Type::F64, array_.shape, purpose_);
    double& lost = lost_.as<double>()[index];
    if (lost != 0 && is_pending_[index]) term += lost;
    const double old = read(index, true).as_double();
    const Scalar sum = Scalar::real(array_.type, old + term);
    set_aside(index, sum);
    const double rest = (old - sum.as_double()) + term;
    lost = std::isfinite(rest) ? rest : 0;
}

bool ArrayVariable::hold(bool is_total) {
    if (std::exchange(held_, true)) return false;
    is_total_ = is_total;
    return true;
}

void ArrayVariable::release() {
    held_ = is_total_ = false;
    const int width = byte_size(array_.type);
    for (const auto& [begin, end] : runs_) {
        std::memcpy(own().data.get() + begin * width, pending_.data.get() + begin * width, (end - begin) * width);
        std::fill(is_pending_.begin() + begin, is_pending_.begin() + end, false);
    }
    runs_.clear();
}

const Array& ArrayVariable::own() {
    if (array_.data.use_count() != 1) {
        Array copy = Array::zeros(array_.type, array_.shape, purpose_);
        if (array_.data) std::memcpy(copy.data.get(), array_.data.get(), array_.bytes());
        array_ = std::move(copy);
    }
    return array_;
}

}  // namespace tegula::interp
