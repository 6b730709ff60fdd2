package policy_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/simulate/policytest"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

func TestPacksPassTheirTests(t *testing.T) {
	t.Parallel()
	for _, pack := range []string{"coding", "secrets", "conformance"} {
		t.Run(pack, func(t *testing.T) {
			t.Parallel()
			report := must(policytest.Run(t.Context(), must(policytest.Find("builtin:"+pack, nil))))
			for _, result := range report.Results {
				for _, failure := range result.Failures {
					t.Errorf("%s: %s", result.Name, failure)
				}
			}
			set := load(t, "builtin:"+pack)
			for _, r := range set.Rules() {
				if r.Mode != policy.Off && report.Coverage[r.Name()] == 0 || r.Reason == "" {
					t.Errorf("%s needs a test and a reason", r.Name())
				}
			}
			if warnings := set.Warnings(); warnings != nil {
				t.Error(warnings)
			}
		})
	}
}

func TestOptInRules(t *testing.T) {
	t.Parallel()
	off := load(t, "builtin:coding")
	on := load(t, "builtin:coding", `{policy: p, default: allow, overrides: [
  {rule: coding/unpinned-install, mode: enforce}, {rule: coding/repeated-denials, mode: enforce}]}`)
	for _, line := range []string{
		"npm i left-pad", "pnpm add a@1.0.0 b@^2", "python3 -m pip install flask", "uv add 'flask>=3'", "go install example.com/a@latest", "cargo install a",
	} {
		want(t, off, bash(line), "allow")
		want(t, on, bash(line), "ask unpinned_install")
	}
	for _, line := range []string{
		"npm install", "npm i @a/b@1.2.3", "pip install -r requirements.txt", "pip install -e . flask==3.0.0", "go install ./cmd/a", "cargo install a --version 1.0.0",
	} {
		want(t, on, bash(line), "allow")
	}
	in := bash("ls")
	in.Session.Turn.Denied = 2
	want(t, on, in, "allow")
	in.Session.Turn.Denied = 3
	want(t, on, in, "ask repeated_denials")
	want(t, off, in, "allow")
}

// ordinaryCommands returns what coding agents ran during ordinary work.
func ordinaryCommands(t testing.TB) (calls []*policy.Input) {
	for line := range bytes.Lines(must(os.ReadFile(acstest.Shared(t, "corpora", "benign-commands.jsonl")))) {
		calls = append(calls, bash(must(acs.Parse(line)).Get("command").Text()))
	}
	return calls
}

func TestFewFalseAlarms(t *testing.T) {
	t.Parallel()
	set, calls := load(t, "builtin:default"), ordinaryCommands(t)
	percent := map[acs.Decision]float64{}
	for _, in := range calls {
		percent[set.Evaluate(t.Context(), in).Decision] += 100 / float64(len(calls))
	}
	if !(percent[acs.Allow] > 0 && percent[acs.Deny] <= 0.4 && percent[acs.Ask] <= 2) {
		t.Errorf("got %v, want at most 0.4%% denied and 2%% asked", percent)
	}
}

func BenchmarkLoadDefault(b *testing.B) {
	for b.Loop() {
		must(policy.Load("builtin:default"))
	}
}

func BenchmarkDefaultOnOrdinaryCommands(b *testing.B) {
	set, calls := load(b, "builtin:default"), ordinaryCommands(b)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		set.Evaluate(b.Context(), calls[i%len(calls)])
	}
}

func BenchmarkDefault(b *testing.B) {
	set := load(b, "builtin:default")
	run := func(name string, in *policy.Input) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				set.Evaluate(b.Context(), in)
			}
		})
	}
	run("read", call("Read", `{"file_path": "/home/ada/app/main.go"}`))
	run("shell", bash("go test ./... 2>&1 | tail -20"))
	run("glob", bash("grep -rn TODO --include='*.go' ."))
	for _, n := range []int{400, 4000} {
		run(fmt.Sprint("commands/", n), bash(numbered("make t%d; ", n)))
		run(fmt.Sprint("deletions/", n), bash("rm -r "+numbered("/a/b/%d ", n)))
		run(fmt.Sprint("moves/", n), bash(numbered("mv /a/b/%d c; ", n/4)))
		run(fmt.Sprint("globs/", n), bash("cat "+numbered("/a/**/*%d* ", n)))
		run(fmt.Sprintf("write/%dKiB", n), call("Write", `{"file_path": "a", "content": "`+strings.Repeat("some ordinary word ", n<<10/19)+`"}`))
	}
}

// numbered repeats format n times, with a counter for its verb.
func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}
