package policy_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// checkPlace checks that a problem is where text has its ‸, and says something.
func checkPlace(t *testing.T, err error, text, says string) {
	t.Helper()
	before, _, _ := strings.Cut(text, "‸")
	place := fmt.Sprintf("0.yaml:%d:%d: ", 1+strings.Count(before, "\n"), len([]rune(before[strings.LastIndex(before, "\n")+1:]))+1)
	if got := fmt.Sprint(err); !strings.Contains(got, place) || !strings.Contains(got, says) || strings.Contains(got, "\n") {
		t.Errorf("%s\nwant only %s%s\ngot %s", text, place, says, got)
	}
}

const (
	head   = "policy: p\nrules:\n  - id: r\n    "
	denial = head + "decision: deny\n    "
	edit   = head + "decision: modify\n    "
)

func TestMistakesAreReportedWithTheirPlace(t *testing.T) {
	t.Parallel()
	for text, says := range map[string]string{
		// Rules that could never match.
		denial + `when: tool‸.naame == "wipe"`:                                        `rule r: unknown field "naame"; did you mean "name"?`,
		denial + `when: ‸'"wipe"'`:                                                    "rule r: the condition is of type string",
		denial + `when: payload‸.outputs.size() > 0`:                                  "belongs to another hook",
		denial + `when: payload‸.argumnets.size() > 0`:                                `did you mean "arguments"?`,
		denial + `when: ‸comands.size() > 0`:                                          `did you mean "commands"?`,
		denial + `when: tool.name == ‸wipe`:                                           "put text in quotes",
		denial + `when: tool.name.startWith‸("a")`:                                    `did you mean "startsWith"?`,
		denial + `when: tool.name ‸> 1`:                                               "type error",
		denial + `when: ‸variables.nope`:                                              "unknown variable",
		denial + `when: hook == ‸"toolCall"`:                                          "can never be",
		denial + `when: paths.exists(p, p.access == ‸"wirte")`:                        `did you mean "write"?`,
		denial + `when: commands.exists(c, c.program in ‸["/bin/rm"])`:                "base name",
		denial + `when: urls.exists(u, u.host == ‸"*.example.com")`:                   "inDomain",
		denial + `when: tool.name.matches(‸"(")`:                                      "matches",
		denial + `when: ‸tool.name.mayMatch("[a")`:                                    "close its brackets",
		denial + `when: now > timestamp(‸"today")`:                                    "timestamp",
		denial + "when: >-\n      true &&\n      ‸agnet.id == 'é'":                    `did you mean "agent"?`,
		denial + "hooks: [toolCallResult]\n    when: ‸args.a == 1":                    "the hook toolCallResult has no args",
		denial + "hooks: [userMessage]\n    tools: ‸[a]":                              "has no tool",
		denial + "hooks: [‸toolCallRequets]":                                          `did you mean "toolCallRequest"?`,
		denial + "tools: ‸[]":                                                         "the list is empty",
		denial + "tools: [‸'a[']":                                                     "not a valid glob",
		head + "hooks: [sessionEnd]\n    decision: ‸deny":                             "ACS admits no deny at the hook sessionEnd",
		denial + "hooks: userMessage\n    when: ‸variables.a\nvariables: {a: args.a}": "has no args",

		// Keys and values.
		denial + "‸whem: 'true'":                            `did you mean "when"?`,
		denial + "when: ‸":                                  "the value is missing",
		denial + "‸decision: allow":                         "appears twice",
		denial + "mode: ‸dry":                               "use one of enforce, shadow, off",
		denial + "code: ‸a/b":                               "letters, digits",
		denial + "timeout: ‸1m":                             "only an ask or a defer",
		denial + "timeout: ‸soon":                           "such as 30s",
		denial + "\n  - {‸id: r, decision: ask}":            `duplicate rule id "r"`,
		head + "decision: ‸block":                           `unknown decision "block"`,
		"policy: p\nrules:\n  - ‸id: r":                     `the key "decision" is missing`,
		head + "decision: ‸modify":                          "needs `set` or `redact`",
		head + "decision: ‸deny\n    redact: a":             "need `decision: modify`",
		edit + "redact: ‸a":                                 "say where to redact",
		edit + "hooks: mcp\n    redact: ‸a(":                "RE2",
		edit + "hooks: mcp\n    redact: ‸builtin:secret":    "builtin:secrets",
		edit + "hooks: mcp\n    set: {‸a: '1'}":             "only the hook toolCallRequest",
		"policy: p\ndefault: ‸modify":                       "use one of allow, ask, deny",
		"policy: p\nvariables: {‸a-b: '1'}":                 "a variable's name",
		"policy: p\ntools: [{names: a, paths: {f: ‸exec}}]": "use one of read, write, delete",
		"‸rules: []":                                        `the key "policy" is missing`,
		"policy: ‸coding\nrules: []":                        "too; rename one",

		// Limits and idempotency.
		"policy: p\nlimits:\n  - ‸id: l":                                             `the key "max" is missing`,
		"policy: p\nidempotency:\n  - ‸id: k":                                        `the key "key" is missing`,
		"policy: p\nlimits: [{id: l, max: ‸-1}]":                                     "such as 4 or 99.50",
		"policy: p\nlimits: [{id: l, max: ‸1e3}]":                                    "such as 4 or 99.50",
		"policy: p\nlimits: [{id: l, max: 1, window: ‸daily}]":                       "such as 90s, 24h or 7d",
		"policy: p\nlimits: [{id: l, max: 1, window: ‸0s}]":                          "such as 90s, 24h or 7d",
		"policy: p\nlimits: [{id: l, max: 1, ‸windwo: 1h}]":                          `did you mean "window"?`,
		"policy: p\nlimits: [{id: l, max: 1, per: ‸agnet.id}]":                       `did you mean "agent"?`,
		"policy: p\nlimits: [{id: l, max: 1, amount: ‸arg.n}]":                       `did you mean "args"?`,
		"policy: p\nidempotency: [{id: k, key: ‸order}]":                             "order",
		denial + "\nlimits: [{‸id: r, max: 1}]":                                      `duplicate id "r"; rename one`,
		"policy: p\nlimits: [{id: l, max: 1}]\nidempotency: [{‸id: l, key: args.a}]": "rename one",

		// Overrides.
		"policy: p\noverrides: [{rule: ‸coding/force-psuh, mode: off}]":                                    `did you mean "coding/force-push"?`,
		"policy: p\noverrides: [{‸rule: coding/publish}]":                                                  "changes nothing",
		"policy: p\noverrides: [{rule: coding/publish, decision: ‸allow}]":                                 "use one of ask, defer, deny",
		"policy: p\noverrides: [{rule: coding/publish, mode: off}, {‸rule: coding/publish, mode: shadow}]": "keep one override",

		// Files that were cut short, or saved oddly.
		"‸":                                     "the file is empty",
		"‸policy: p":                            "says nothing",
		"policy: p\ndefault: allow\nrules: ‸":   "the rules are missing",
		"policy: p\nrules:\n‸\t- id: r":         "indented with a tab",
		"policy: p\nrules:\n‸\u00a0 - id: r":    "no-break",
		denial + "when: ‸!has(args.a)":          "put it in quotes",
		denial + "when: 1 <‸\u00a02":            "no-break",
		denial + "when: tool.name == ‸“a”":      "typographic",
		"‸policy:\u00a0p":                       "no-break",
		denial + "reason: ‸“No.”":               "typographic quotes",
		"policy: p\n‸description: caf\xe9":      "save the file as UTF-8",
		"policy: p\nrules: []\n---\n‸policy: q": "a second document",
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			texts := []string{strings.Replace(text, "‸", "", 1)}
			if strings.Contains(text, "coding") {
				texts = append(texts, "builtin:coding")
			}
			_, err := policy.Load(sources(t, texts...)...)
			checkPlace(t, err, text, says)
		})
	}
}

func TestWarnings(t *testing.T) {
	t.Parallel()
	const open = "default: allow\n" + denial
	for text, says := range map[string]string{
		open + "when: args‸.n > 1":                             "args.n is unguarded",
		open + "when: has‸(payload.weather)":                   "only an agent that adds it",
		"policy: ‸p\nrules: []":                                "every tool call is denied",
		open + "when: has(args.n) && args.n > 1":               "",
		open + "when: args.?n.orValue(0) > 1":                  "",
		open + "tools: a\n    when: args.n > 1":                "",
		open + "when: '[{\"n\": 1}].exists(args, args.n > 1)'": "",
	} {
		if err := errors.Join(load(t, strings.Replace(text, "‸", "", 1)).Warnings()...); says != "" {
			checkPlace(t, err, text, says)
		} else if err != nil {
			t.Error(err)
		}
	}
}

const saved = "# Refunds\npolicy: p\ndefault: allow\nrules:\n  - id: r\n    when: >-\n      args.cents\n      > 50\n    decision: deny\n"

func TestDivisionThatDropsARemainderGetsAWarning(t *testing.T) {
	t.Parallel()
	const start = "policy: p\ndefault: allow\n"
	const when = start + "rules:\n  - id: r\n    tools: a\n    decision: deny\n    when: "
	const drops = "drops the remainder"
	for text, says := range map[string]string{
		when + "args.cents ‸/ 100 > 50":                                     drops,
		when + "args.a ‸/ args.b > 50":                                      drops,
		when + "double(size(texts) ‸/ 2) > 1.0":                             drops,
		when + "args.share > 1 ‸/ 2":                                        drops,
		when + "args.cents ‸/ 100.0 > 50":                                   "if the other number is whole",
		start + "variables:\n  euros: args.cents ‸/ 100":                    drops,
		start + "limits: [{id: l, tools: a, max: 5, amount: args.n ‸/ 10}]": drops,
		when + "double(args.cents) / 100.0 > 50":                            "",
		when + "int(args.cents / 100) > 50":                                 "",
		when + "args.seconds > 3600 / 60":                                   "",
	} {
		if err := errors.Join(load(t, strings.Replace(text, "‸", "", 1)).Warnings()...); says != "" {
			checkPlace(t, err, text, says)
		} else if err != nil {
			t.Error(err)
		}
	}
	want(t, load(t, when+"double(args.cents) / 100.0 > 50"), call("a", `{"cents": 5099}`), "deny r")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(saved)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	version := load(t, saved).Version()
	for i, text := range []string{
		"\uFEFF" + saved, strings.ReplaceAll(saved, "\n", "\r\n"), strings.ReplaceAll(saved, "\n", "\r"), string(wide),
		// These have other text, and so another version.
		strings.NewReplacer("deny", "DENY", "allow", "Allow", "rules", "Rules").Replace(saved),
		strings.ReplaceAll(saved, ": ", ":\t"), strings.ReplaceAll(saved, "deny\n", "deny \t"), "%YAML 1.2\n---\n" + saved + "...\n",
		`{"policy": "p", "default": "allow", "rules": [{"id": "r", "when": "args.cents > 50", "decision": "deny"}]}`,
	} {
		set := load(t, text)
		want(t, set, call("t", `{"cents": 51}`), "deny r")
		want(t, set, call("t", `{"cents": 50}`), "allow")
		if i < 4 && set.Version() != version {
			t.Errorf("%q has another version", text)
		}
	}
}

func TestSources(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, bad := range [][]string{nil, {dir}, {filepath.Join(dir, "absent")}, {"builtin:codign"}, {"builtin:coding_test"}} {
		if _, err := policy.Load(bad...); err == nil {
			t.Errorf("%v loads", bad)
		}
	}
	for name, text := range map[string]string{
		"b.yml": "{policy: b, rules: []}", "team/a.YAML": "{policy: a, rules: []}", "b_test.yaml": "tests: []", ".b.yaml": "draft", "notes.txt": "notes",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	_ = os.Symlink("..", filepath.Join(dir, "team", "up")) // where the system has links
	a, b := filepath.Join(dir, "team", "a.YAML"), filepath.Join(dir, "b.yml")
	set := must(policy.Load(dir, b, "BUILTIN:Secrets", "builtin:secrets"))
	if !slices.Equal(set.Sources(), []string{a, b, "builtin:secrets"}) {
		t.Error(set.Sources())
	}
	if set.Version() != must(policy.Load("builtin:secrets", b, a)).Version() || set.Version() != fmt.Sprintf("%x", sha256.Sum256([]byte(set.Text()))) {
		t.Error("the version is not the digest of the content alone")
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(saved)
	f.Add(edit + "hooks: '*'\n    redact: [a+, builtin:secrets]\noverrides: [{rule: p/r, unless: 'true'}]")
	f.Add(edit + "set: &s {a: variables.a}\nvariables: {a: 'paths.map(p, p.path.mayMatch([\"{a,b}\"]))'}\ntools: [{names: '*', paths: {a: read}}]")
	in := bash("cat a")
	f.Fuzz(func(t *testing.T, text string) {
		set, err := policy.Load(sources(t, "\n"+text)...)
		if problem, ok := errors.AsType[*yamlfile.Error](err); ok && problem.Line > 0 {
			return
		} else if err != nil {
			t.Fatalf("the error has no place: %v", err)
		}
		if v := set.Evaluate(t.Context(), in); v.Decision != acs.Allow && v.Reasoning == "" {
			t.Errorf("%s without a reason", v.Decision)
		}
	})
}
