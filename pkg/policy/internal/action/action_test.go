package action_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// The commands and URLs in these tests are only text to judge. The program
// zapctl is invented.

type args = map[string]any

func analyze(tb testing.TB, call action.Call) action.Action {
	tb.Helper()
	a, err := action.Analyze(tb.Context(), call)
	if err != nil {
		tb.Fatal(err)
	}
	return a
}

func bash(line string) action.Call {
	return action.Call{Tool: "Bash", Args: args{"command": line}, Dir: "/proj"}
}

// mark returns label if cond holds.
func mark(cond bool, label string) string {
	if cond {
		return label
	}
	return ""
}

// commands spells each command as its words, then its doubts.
func commands(a action.Action) []string {
	var all []string
	for _, c := range a.Commands {
		all = append(all, strings.Join(append([]string{c.Program}, c.Args...), " ")+
			mark(c.Opaque, " [opaque]")+mark(c.Dynamic, " [dynamic]")+mark(c.Downloaded, " [downloaded]"))
	}
	return all
}

// paths spells each path as its access and name, with "..." if it is recursive.
func paths(a action.Action) []string {
	var all []string
	for _, p := range a.Paths {
		all = append(all, p.Access+" "+p.Path+mark(p.Recursive, " ..."))
	}
	return all
}

func urls(a action.Action) []string {
	var all []string
	for _, u := range a.URLs {
		all = append(all, fmt.Sprintf("%s %s %d %s", u.Scheme, u.Host, u.Port, u.Path))
	}
	return all
}

func runsZapctl(a action.Action, args ...string) bool {
	return slices.ContainsFunc(a.Commands, func(c action.Command) bool {
		return c.Program == "zapctl" && slices.Equal(c.Args, args)
	})
}

func isOpaque(a action.Action) bool {
	return slices.ContainsFunc(a.Commands, func(c action.Command) bool { return c.Opaque })
}

// checkSet compares got with the items of want, which "; " separates, in any order.
func checkSet(t *testing.T, input any, got []string, want string) {
	t.Helper()
	var items []string
	if want != "" {
		items = strings.Split(want, "; ")
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(items))) {
		t.Errorf("%v\n got: %s\nwant: %s", input, strings.Join(got, "; "), want)
	}
}

func TestAnalyzeStopsWithContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := action.Analyze(ctx, bash("ls")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}

func ExampleAnalyze() {
	a, _ := action.Analyze(context.Background(), action.Call{
		Tool: "Bash",
		Args: map[string]any{"command": `cd /srv && sudo sh -c 'rm -rf "old logs"'`},
		Dir:  "/proj",
	})
	for _, c := range a.Commands {
		fmt.Println(c.Program, c.Flags)
	}
	fmt.Printf("%+v\n", a.Paths)
	// Output:
	// cd []
	// sudo []
	// sh [-c]
	// rm [-r -f]
	// [{Path:/srv/old logs Access:delete Resolved:true Recursive:true Workspace:false Use:}]
}
