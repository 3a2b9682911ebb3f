#pragma once

#include <deque>
#include <map>

#include "streamit/ast.h"

namespace tegula::streamit {

/// The most words in one array or struct, and in what one tape carries in a steady state.
constexpr std::int64_t most_words = 1 << 22;

/// A value of any type is a row of *words*: one for each boolean, bit, int or float in it.
struct DataType {
    /// The numbers are in the order in which they promote.
    enum class Kind : std::uint8_t { Boolean, Bit, Int, Float, Double, Complex, Array, Record, Text, Void };
    struct Member {
        Name name;
        const DataType* type = nullptr;
        std::int64_t offset = 0;
    };

    Kind kind = Kind::Void;
    std::string name;
    std::int64_t words = 1;
    /// What holds each word in memory: i32, f32, or f64 if they differ.
    Type storage = Type::I32;
    const DataType* element = nullptr;
    std::int64_t length = 0;
    std::vector<Member> members;
    int depth = 0;  ///< Of the arrays and structs inside one another.

    bool is_integer() const { return kind <= Kind::Int; }
    bool is_real() const { return kind <= Kind::Double; }
    bool is_number() const { return kind <= Kind::Complex; }
    bool is_aggregate() const { return kind == Kind::Array || kind == Kind::Record; }
    /// The type in which a real number is computed.
    Type computed() const { return kind == Kind::Boolean ? Type::Bool : storage; }
};

/// Owns the types of one program. Equal types have one address.
class Types {
public:
    Types();
    Types(const Types&) = delete;
    Types& operator=(const Types&) = delete;

    const DataType* of(DataType::Kind kind) const { return &store_[static_cast<std::size_t>(kind)]; }
    /// A boolean that is stored as one, and so cannot be part of anything.
    const DataType* flag() const { return &flag_; }
    /// Null if there is none.
    const DataType* named(Name name) const;
    const DataType* array(const DataType* element, std::int64_t length, const Place& place);
    const DataType* add_record(Name name, std::vector<DataType::Member> members, const Place& place);

private:
    const DataType* add(DataType type, const Place& place);

    std::deque<DataType> store_;
    DataType flag_{DataType::Kind::Boolean, "boolean", 1, Type::Bool};
    std::map<Name, const DataType*> named_;
    std::map<std::pair<const DataType*, std::int64_t>, const DataType*> arrays_;
};

}  // namespace tegula::streamit
