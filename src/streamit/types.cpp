#include "streamit/types.h"

#include <fmt/core.h>

#include <algorithm>

#include "syntax/diagnostic.h"

namespace tegula::streamit {

using TypeKind = DataType::Kind;

Types::Types()
    : store_{{TypeKind::Boolean, "boolean"},
             {TypeKind::Bit, "bit"},
             {TypeKind::Int, "int"},
             {TypeKind::Float, "float", 1, Type::F32},
             {TypeKind::Double, "double", 1, Type::F64},
             {TypeKind::Complex, "complex", 2, Type::F32},
             {TypeKind::Array},
             {TypeKind::Record},
             {TypeKind::Text, "a string", 0},
             {TypeKind::Void, "void", 0}} {
    for (const DataType& type : store_) named_[type.name] = &type;
    const DataType* real = of(TypeKind::Float);
    store_[static_cast<std::size_t>(TypeKind::Complex)].members = {{"real", real, 0}, {"imag", real, 1}};
    add_record("float2", {{"x", real}, {"y", real}}, {});
    add_record("float3", {{"x", real}, {"y", real}, {"z", real}}, {});
    add_record("float4", {{"x", real}, {"y", real}, {"z", real}, {"w", real}}, {});
}

const DataType* Types::named(Name name) const {
    const auto found = named_.find(name);
    return found == named_.end() ? nullptr : found->second;
}

const DataType* Types::add(DataType type, const Place& place) {
    if (type.words > most_words)
        syntax::fail(place, fmt::format("{} holds more than the limit of {} numbers", type.name, most_words));
    if (type.depth > static_cast<int>(syntax::max_nesting))
        syntax::fail(place, fmt::format("this type is nested more than {} deep", syntax::max_nesting));
    return &store_.emplace_back(std::move(type));
}

const DataType* Types::array(const DataType* element, std::int64_t length, const Place& place) {
    if (const auto known = arrays_.find({element, length}); known != arrays_.end()) return known->second;
    if (length < 0) syntax::fail(place, fmt::format("an array's length cannot be {}", length));
    std::string name = element->name;
    name.insert(std::min(name.find('['), name.size()), fmt::format("[{}]", length));
    return arrays_[{element, length}] = add({TypeKind::Array,
                                             name,
                                             length * element->words,
                                             element->storage,
                                             element,
                                             length,
                                             {},
                                             element->depth + 1},
                                            place);
}

const DataType* Types::add_record(Name name, std::vector<DataType::Member> members, const Place& place) {
    DataType record{TypeKind::Record, std::string(name), 0, members.empty() ? Type::I32 : members[0].type->storage};
    for (DataType::Member& member : members) {
        member.offset = record.words;
        record.words += member.type->words;
        record.depth = std::max(record.depth, member.type->depth + 1);
        if (member.type->storage != record.storage) record.storage = Type::F64;
    }
    record.members = std::move(members);
    return named_[name] = add(std::move(record), place);
}

}  // namespace tegula::streamit
