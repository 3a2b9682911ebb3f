#include "streamit/parser.h"

#include <fmt/core.h>

#include <utility>

#include "streamit/expression_parser.h"
#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using syntax::fail;
using StatementKind = Statement::Kind;

class Parser : public ExpressionParser {
public:
    Parser(std::vector<Token> tokens, Source& source) : ExpressionParser(std::move(tokens)), source_(source) {}

    void file() {
        while (ahead().kind != Token::Kind::End) {
            if (accept("struct")) {
                record();
            } else if (accept("static")) {
                statics();
            } else if (at("native")) {
                fail(ahead().place, "native functions are not supported; write them as helper functions of a filter");
            } else if (!accept(";")) {
                if (!at_stream_type()) expected("a stream such as 'float->float filter', a struct or a static block");
                source_.streams.push_back(stream(true));
            }
        }
    }

private:
    bool at_stream_type() const { return type_length() > 0 && at("->", type_length()); }
    bool at_declaration() const { return type_length() > 0 && ahead(type_length()).kind == Token::Kind::Word; }

    void record() {
        const Token& title = name("the struct's name");
        Record result{title.place, title.text};
        for (expect("{"); !accept("}"); expect(";")) declarations(result.members);
        source_.records.push_back(std::move(result));
    }

    void statics() {
        for (expect("{"); !accept("}");) {
            if (!accept("init") && !at_declaration() && !at(";")) expected("a declaration or 'init'");
            source_.statics.push_back(statement());
        }
    }

    void declarations(std::vector<Declaration>& list) {
        const TypeName shared = type();
        do {
            const Token& title = name("a name");
            if (at("[")) fail(ahead().place, "an array's length goes before its name, as in 'float[8] taps'");
            list.push_back({title.place, shared, title.text});
            if (accept("=")) list.back().value = initialiser();
        } while (accept(","));
    }

    std::vector<Declaration> parameters() {
        std::vector<Declaration> list;
        for (expect("("); !accept(")");) {
            if (!list.empty() && !accept(",")) expected("',' or ')'");
            TypeName kind = type();
            const Token& title = name("the parameter's name");
            list.push_back({title.place, std::move(kind), title.text});
        }
        return list;
    }

    Stream stream(bool named) {
        Stream result{.place = ahead().place};
        if (at_stream_type()) {
            result.input = type();
            expect("->");
            result.output = type();
        }
        if (accept("stateful") && !at("filter")) expected("'filter'");
        if (!accept("filter")) {
            result.kind = at("pipeline")    ? Stream::Kind::Pipeline
                          : at("splitjoin") ? Stream::Kind::SplitJoin
                                            : Stream::Kind::FeedbackLoop;
            if (!accept("pipeline") && !accept("splitjoin") && !accept("feedbackloop"))
                expected("'filter', 'pipeline', 'splitjoin' or 'feedbackloop'");
        } else if (!result.input) {
            fail(result.place, "a filter needs its types, as in 'float->float filter'");
        }
        if (named) {
            const Token& title = name("the stream's name");
            result.place = title.place;
            within_ = result.name = title.text;
            if (at("(")) result.parameters = parameters();
        }
        const std::size_t start = position();
        const Context outer = std::exchange(context_, {.composite = result.kind != Stream::Kind::Filter});
        if (context_.composite) {
            result.body = block();
        } else {
            filter_body(result);
        }
        context_ = outer;
        result.mentions = words_since(start);
        return result;
    }

    void filter_body(Stream& filter) {
        for (expect("{"); !accept("}");) {
            if (at("init") || at("work") || at("prework")) {
                const Token& word = take();
                std::optional<Function>& slot = word.text == "init"   ? filter.init
                                                : word.text == "work" ? filter.work
                                                                      : filter.prework;
                if (slot) fail(word.place, fmt::format("this filter already has its '{}'", word.text));
                slot = function({word.place, word.text, {word.place, "void"}});
            } else if (at("handler") && at("(", 2)) {
                // With no portal to reach it, a handler is a helper like any other.
                const Place& word = take().place;
                const Token& title = name("the handler's name");
                filter.helpers.push_back(function({title.place, title.text, {word, "void"}, parameters()}));
            } else if (at_declaration() && at("(", type_length() + 1)) {
                TypeName result = type();
                const Token& title = name("the function's name");
                filter.helpers.push_back(function({title.place, title.text, std::move(result), parameters()}));
            } else if (!accept(";")) {
                if (!at_declaration()) expected("a field, a function, 'init' or 'work'");
                declarations(filter.fields);
                expect(";");
            }
        }
        if (!filter.work) fail(filter.place, "this filter has no 'work' function");
    }

    Function function(Function result) {
        while (at("pop") || at("peek") || at("push")) {
            const Name word = take().text;
            if (at("*") || at("["))
                fail(ahead().place, "dynamic rates are not supported; every firing must pop and push fixed counts");
            (word == "pop" ? result.pop : word == "peek" ? result.peek : result.push) = expression();
        }
        result.body = block();
        return result;
    }

    Statement block() {
        Statement result{StatementKind::Block, expect("{").place};
        while (!accept("}")) {
            if (ahead().kind == Token::Kind::End) expected("'}'");
            result.body.push_back(statement());
        }
        return result;
    }

    /// A declaration, an expression, or nothing before `end`.
    Statement simple(Name end) {
        Statement result{StatementKind::Block, ahead().place};
        if (at_declaration()) {
            result.kind = StatementKind::Declare;
            declarations(result.declarations);
        } else if (!at(end)) {
            result.kind = StatementKind::Evaluate;
            result.expressions.push_back(expression());
        }
        expect(end);
        return result;
    }

    void condition(Statement& result) {
        expect("(");
        result.expressions.push_back(expression());
        expect(")");
    }

    Statement loop() {
        const Token& word = take();
        Statement result{word.text == "do" ? StatementKind::DoLoop : StatementKind::Loop, word.place};
        result.body.resize(3, {StatementKind::Block, word.place});
        if (word.text == "while") condition(result);
        if (word.text == "for") {
            expect("(");
            result.body[0] = simple(";");
            if (!at(";")) result.expressions.push_back(expression());
            expect(";");
            result.body[2] = simple(")");
        }
        Statement* outer = std::exchange(context_.loop, &result);
        result.body[1] = statement();
        context_.loop = outer;
        if (outer != nullptr && result.returns) outer->returns = true;
        if (word.text != "do") return result;
        expect("while");
        condition(result);
        expect(";");
        return result;
    }

    Statement statement() {
        const Level level(*this);
        if (at("{")) return block();
        if (at("for") || at("while") || at("do")) return loop();
        if (at("add") || at("body") || at("loop") || at("split") || at("join") || at("enqueue")) return wiring();
        Statement result{StatementKind::If, ahead().place};
        if (accept("if")) {
            condition(result);
            result.body.push_back(statement());
            if (accept("else")) result.body.push_back(statement());
            return result;
        }
        if (accept("return")) {
            result.kind = StatementKind::Return;
            if (context_.loop != nullptr) context_.loop->returns = true;
            if (!at(";")) result.expressions.push_back(expression());
        } else if (at("break") || at("continue")) {
            if (context_.loop == nullptr) fail(result.place, fmt::format("'{}' must be inside a loop", ahead().text));
            result.kind = take().text == "break" ? StatementKind::Break : StatementKind::Continue;
            if (result.kind == StatementKind::Break) context_.loop->breaks = true;
        } else {
            return simple(";");
        }
        expect(";");
        return result;
    }

    Statement wiring() {
        const Token& word = take();
        if (!context_.composite)
            fail(word.place, fmt::format("'{}' belongs in a pipeline, a split-join or a feedback loop", word.text));
        Statement result{StatementKind::Enqueue, word.place};
        if (word.text == "enqueue") {
            result.expressions.push_back(expression());
        } else if (word.text == "split" || word.text == "join") {
            result.kind = word.text == "split" ? StatementKind::Split : StatementKind::Join;
            if (!at("roundrobin") && (result.kind == StatementKind::Join || !at("duplicate")))
                expected(result.kind == StatementKind::Join ? "'roundrobin'" : "'roundrobin' or 'duplicate'");
            result.name = take().text;
            if (at("(")) result.expressions = arguments();
        } else {
            result.kind = word.text == "add"    ? StatementKind::Add
                          : word.text == "body" ? StatementKind::Body
                                                : StatementKind::LoopBack;
            child(result);
            if (at("to")) refuse_messages();
            if (result.anonymous && !at(";")) return result;
        }
        expect(";");
        return result;
    }

    void child(Statement& result) {
        if (at_stream_type() || type_length() == 0) {
            result.anonymous = std::make_shared<Stream>(stream(false));
            return;
        }
        const Token& title = name("a stream");
        result.place = title.place;
        result.name = title.text;
        if (title.text != within_) source_.added.insert(title.text);
        if (accept("<")) {
            result.item = std::make_shared<TypeName>(type());
            expect(">");
        }
        if (at("(")) result.expressions = arguments();
    }

    struct Context {
        bool composite = false;
        Statement* loop = nullptr;
    };

    Source& source_;
    Context context_;
    Name within_;  ///< The stream that is being declared.
};

}  // namespace

void parse(const std::shared_ptr<const SourceFile>& file, Source& source) { Parser(tokenise(file), source).file(); }

}  // namespace tegula::streamit
