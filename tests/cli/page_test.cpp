// The page of `explain --html`: its text, and what a browser makes of it.

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/process.h"

namespace tegula::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Each step reads two cells back and one ahead.
constexpr const char* lopsided_source = R"(
kernel drift(u: f32[N], steps: i32) -> (u) {
    for t: steps { u[x: 2..N-1] = u[x-2] + u[x+1] }
}
)";

constexpr const char* hostile_name = "</title></style><img src=x onerror=alert(1)>\"'&amp;";

std::string find_browser() {
    const char* path = std::getenv("PATH");
    for (const char* name : {"chromium", "google-chrome", "google-chrome-stable"}) {
        std::istringstream folders(path != nullptr ? path : "");
        for (std::string folder; std::getline(folders, folder, ':');) {
            // A snap cannot see the tests' folders.
            const std::string file = fmt::format("{}/{}", folder, name);
            if (!folder.starts_with("/snap") && access(file.c_str(), X_OK) == 0) return file;
        }
    }
    return "";
}

class Page : public Command {
protected:
    Page() { scratch.write("drift.teg", lopsided_source); }

    std::string page(const Words& words) const { return output(Words{"explain"} + words + Words{"--html", "-"}); }

    /// A processor's description, under a name that looks like markup.
    Words hostile_device() const {
        nlohmann::json device = nlohmann::json::parse(output({"devices", "--device", "cpu"}));
        device["name"] = hostile_name;
        scratch.write("device.json", device.dump());
        return {"--device", "device.json"};
    }

    const Words drift = {"drift.teg", "N=1000000", "steps=64", "--target", "cpu", "--schedule"};
};

TEST_F(Page, IsWrittenBesideTheTable) {
    const Words call = Words{"explain"} + drift + Words{"depth=4"};
    EXPECT_THAT(output(call + Words{"--html", "plan.html"}), HasSubstr("Predicted time"));
    const std::string text = scratch.read("plan.html");
    EXPECT_THAT(text, testing::StartsWith("<!DOCTYPE html>"));
    EXPECT_THAT(text, HasSubstr(".tg-report .tg-row {"));
    for (const char* outside : {"<script", " id=", "href=", "src=", "url(", "@import"})
        EXPECT_THAT(text, Not(HasSubstr(outside)));

    expect_refusal(call + Words{"--html", "missing/plan.html"}, 1, "missing/plan.html");
    expect_refusal(call + Words{"--html", "-", "--json"}, 2, "would share standard output");
    expect_refusal({"explain", "drift.teg", "N=9", "steps=1", "--target", "interp", "--html", "other.html"}, 2,
                   "has no plan");
}

TEST_F(Page, GivesThePlansOwnMargins) {
    const std::string ghost = page(drift + Words{"tiling=ghost depth=4 tile=1000"});
    EXPECT_THAT(ghost, HasSubstr("read: 8 cells before the tile and 4 after it"));
    EXPECT_THAT(ghost, HasSubstr("step 1: 6 cells before the tile and 3 after it"));
    EXPECT_THAT(ghost, HasSubstr("step 4: 0 cells before the tile and 0 after it"));
    EXPECT_THAT(ghost, HasSubstr("chosen: depth 4"));
    EXPECT_THAT(page(drift + Words{"tiling=hex depth=6"}), HasSubstr("launch 3: steps 4 to 9"));
}

TEST_F(Page, ServesEveryKindOfPlan) {
    const std::string examples = TEGULA_SOURCE_DIR "/examples/";
    const std::vector<std::pair<Words, std::string>> cases = {
        {{examples + "edges.teg", "H=2000", "W=2000", "--target", "cpu"}, "Stages along axis"},
        {{examples + "rotate_tensors.teg", "N=100000", "--device", "h100"}, "Inside a tile"},
        {{examples + "poisson.teg", "H=500", "W=500", "--device", "t4"}, "for round: up to 10000 steps"},
        {{examples + "streamit/fm_radio.str", "--device", "h100"}, "Demodulate"},
        {{"drift.teg", "N=0", "steps=0", "--target", "cpu"}, "drift"},
        {{"drift.teg", "N=9", "steps=2000000000", "--target", "cpu", "--schedule", "depth=1000"}, "1000 steps deep"}};
    for (const auto& [words, expected] : cases) {
        const std::string text = page(words);
        EXPECT_THAT(text, HasSubstr(expected)) << words[0];
        EXPECT_THAT(text.substr(0, text.find("Generated code")),
                    Not(testing::ContainsRegex("[\" ,>-](nan|inf)[\" ,<]")))
            << words[0];
    }
}

/// Shows each page in a narrow frame, and all of their elements together as a notebook would; then says what it sees.
constexpr const char* inspector = R"(<!DOCTYPE html><meta charset="utf-8">
<p id="own"><b>A notebook's text</b></p><div id="cells"></div><script>
const pages = PAGES;
const look = () => { const s = getComputedStyle(own.firstChild); return [s.font, s.color, s.boxSizing].join(); };
const before = look();
for (const page of pages) {
    cells.append(new DOMParser().parseFromString(page, "text/html").querySelector(".tg-report"));
    Object.assign(document.body.appendChild(document.createElement("iframe")), {srcdoc: page, width: 360});
}
onload = () => {
    const seen = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
        const all = query => [...page.querySelectorAll(query)];
        const middle = node => { const box = node.getBoundingClientRect(); return (box.top + box.bottom) / 2; };
        const dots = all(".tg-rails circle");
        return {
            verdict: page.querySelector(".tg-verdict").textContent,
            headings: all("h2").map(node => node.textContent),
            foreign: all("img, script, a, link").length,
            overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
            bands: all(".tg-band").map(band => band.querySelectorAll(".tg-stage").length),
            stray: Math.max(...all(".tg-stage, .tg-port").map((row, i) => Math.abs(middle(row) - middle(dots[i])))),
            rails: ["fused", "stored", "carried"].map(kind => all(".tg-rail.tg-" + kind).length),
            curves: all(".tg-curve.tg-ghost, .tg-curve.tg-hex").length,
            kernels: all("circle.tg-kernel").length,
            drawings: all("svg.tg-drawing").filter(svg => svg.getBoundingClientRect().height > 50).length,
            code: all("pre").map(node => node.textContent).join(""),
        };
    });
    const backgrounds = () => getComputedStyle(cells.firstChild).backgroundColor;
    const themes = ["true", "false"].map(light => (document.body.dataset.jpThemeLight = light, backgrounds()));
    const answer = JSON.stringify({seen, themes, undisturbed: look() == before});
    document.body.textContent = "[[" + [...new TextEncoder().encode(answer)].join() + "]]";
};
</script>)";

TEST_F(Page, DrawsInABrowser) {
    const std::string browser = find_browser();
    if (browser.empty()) GTEST_SKIP() << "there is no chromium or google-chrome on the PATH";
    std::string chain = "kernel chain(a0: f32[N]) -> (b: f32[N]) {\n";
    for (int i = 1; i < 200; ++i) chain += fmt::format("let a{0}[i: N] = a{1}[i] * a{2}[i] + {0}\n", i, i - 1, i / 2);
    scratch.write("chain.teg", chain + "b[i: N] = a199[i] + 1\n}\n");
    const Words first = drift + Words{"tiling=ghost depth=4 team=2"} + hostile_device();
    const nlohmann::json pages = {page(first), page({"chain.teg", "N=1000000", "--device", "h100"})};
    std::string literal;
    for (const char letter : pages.dump()) literal += letter == '<' ? "\\u003c" : std::string(1, letter);
    std::string text = inspector;
    scratch.write("inspector.html", text.replace(text.find("PAGES"), 5, literal));

    // The sandbox cannot start as root or in most containers, and the browser opens only this file.
    const Outcome outcome = Process({browser, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                                     "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
                                     "--user-data-dir=" + scratch.path("profile"), "--dump-dom",
                                     "file://" + scratch.path("inspector.html")},
                                    scratch.path(""), {})
                                .wait();
    const std::size_t start = outcome.out.find("<body data-jp-theme-light=\"false\">[[");
    ASSERT_NE(start, std::string::npos) << outcome.err;
    const std::size_t begin = outcome.out.find('[', start) + 1;
    const auto bytes = nlohmann::json::parse(outcome.out.substr(begin, outcome.out.find(']', begin) + 1 - begin));
    const auto answer = nlohmann::json::parse(bytes.get<std::vector<std::uint8_t>>());

    EXPECT_EQ(answer["undisturbed"], true);
    EXPECT_NE(answer["themes"][0], answer["themes"][1]);
    for (const auto& seen : answer["seen"]) {
        EXPECT_EQ(seen["foreign"], 0);
        EXPECT_EQ(seen["overflow"], 0);
        EXPECT_LT(seen["stray"], 1);
    }
    const auto& loop = answer["seen"][0];
    EXPECT_THAT(loop["verdict"].get<std::string>(), HasSubstr(hostile_name));
    EXPECT_EQ(loop["headings"].dump(),
              R"(["Dropped pins","Stages and kernels","Tiles","The model","Kernels","Candidates","Generated code"])");
    EXPECT_EQ(loop["bands"].dump(), "[1]");
    EXPECT_EQ(loop["rails"].dump(), "[0,2,1]");
    EXPECT_EQ(loop["curves"], 2);
    EXPECT_EQ(loop["kernels"], 1);
    EXPECT_EQ(loop["drawings"], 4);
    EXPECT_EQ(loop["code"], output(Words{"explain", "--source"} + first));

    const auto& maps = answer["seen"][1];
    int stages = 0;
    for (const int in_band : maps["bands"]) stages += in_band;
    EXPECT_EQ(stages, 200);
    EXPECT_EQ(maps["kernels"], maps["bands"].size());
    EXPECT_GT(maps["rails"][0], 100);
}

}  // namespace
}  // namespace tegula::test
