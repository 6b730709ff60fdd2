package policy_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

const maxInput = 4 << 20

func fill(unit string) string { return strings.Repeat(unit, maxInput/len(unit)) }

// Each of these would take hours. If one ignored its deadline, the test would never end.
func TestRunningOutOfTimeDenies(t *testing.T) {
	t.Parallel()
	list := call("t", `{"l": [`+strings.Repeat("1,", 20000)+`1]}`)
	text := call("t", `{"s": "`+fill("a")+`", "p": "`+strings.Repeat("[ab]{1000}", 20)+`[cd]"}`)
	for name, tt := range map[string]struct {
		policy string
		in     *policy.Input
	}{
		"loops":          {denyWhen(`args.l.exists(a, args.l.exists(b, args.l.exists(c, c == 2)))`), list},
		"a given regexp": {denyWhen(`args.s.matches(args.p)`), text},
		"an exception":   {"{policy: p, default: allow, overrides: [{rule: p/r, unless: '!args.s.matches(args.p)'}], rules: [{id: r, decision: ask}]}", text},
		"a redaction":    {rules(`{id: r, decision: modify, hooks: toolCallRequest, redact: 'a(a*b)?'}`), text},
	} {
		set := load(t, tt.policy)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if v := set.Evaluate(ctx, tt.in); v.Decision != acs.Deny || v.ReasonCodes[0] != "rule_over_limit" {
			t.Errorf("%s: %s %s", name, v.Decision, v.Reasoning)
		}
		cancel()
	}
}

// It measures allocation, so it does not run in parallel.
func TestRunningOutOfMemoryDenies(t *testing.T) {
	text := call("t", `{"s": "`+fill("a")+`", "l": [`+strings.Repeat("1,", 999)+`1]}`)
	zapctl := denyWhen(`commands.exists(c, c.program == "zapctl") || paths.exists(p, p.path == "/vault")`)
	for name, tt := range map[string]struct {
		policy string
		in     *policy.Input
	}{
		"replace":         {denyWhen(`args.s.replace("a", args.s) == ""`), text},
		"split":           {denyWhen(`args.s.split("").size() == 0`), text},
		"join":            {denyWhen(`args.l.map(i, args.s).join() == ""`), text},
		"concatenation":   {denyWhen(`args.l.map(i, args.s + "b").size() == 0`), text},
		"format":          {denyWhen(`args.l.map(i, "%s.".format([args.s])).size() == 0`), text},
		"a format's list": {denyWhen(`"%s".format([args.l.map(i, args.s)]) == ""`), text},
		"a set value":     {rules(`{id: r, decision: modify, set: {s: 'args.l.map(i, args.s)'}}`), text},
		"many objects":    {denyWhen(`args.l.size() == 0`), call("t", `{"l": [`+fill("{},")+`{}]}`)},
		"long pointers":   {rules(`{id: r, decision: modify, hooks: toolCallResult, redact: T}`), result(`{"` + fill("aaaa")[:1<<20] + `": [` + strings.Repeat(`"T",`, 999) + `1]}`)},
		"a padded line":   {zapctl, bash("echo " + fill("a") + "; zapctl all")},
		"many commands":   {zapctl, bash(numbered("a%d; ", 5000) + "zapctl all")},
		"many paths":      {zapctl, call("read_multiple_files", `{"paths": [`+numbered(`"/%d",`, 5000)+`"/vault"]}`)},
		"deep nesting":    {zapctl, bash(strings.Repeat("env ", 200) + "zapctl all")},
		"the packs, too":  {"builtin:default", bash(fill("true; ") + "rm -rf /")},
	} {
		set := load(t, tt.policy)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		v := set.Evaluate(t.Context(), tt.in)
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; v.Decision != acs.Deny || v.ReasonCodes[0] != "rule_over_limit" || used > 384 {
			t.Errorf("%s: %s after %d MiB: %.200s", name, v.Decision, used, v.Reasoning)
		}
	}
}

func TestLargeStepsAreReadToTheEnd(t *testing.T) {
	t.Parallel()
	set, padding := load(t, "builtin:default"), fill("some ordinary words ")
	want(t, set, call("Write", `{"file_path": "a", "content": "`+padding+`"}`), "allow")
	want(t, set, call("post", `{"text": "`+padding+`AKIAIOSFODNN7EXAMPLE"}`), "deny secret_in_call")
	want(t, set, result(`"`+padding+`AKIAIOSFODNN7EXAMPLE"`), "modify secret_redacted")
	want(t, set, bash(numbered("cat %d; ", 4000)+"cat /etc/shadow"), "deny credential_access")
}
