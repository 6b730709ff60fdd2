package action_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

const maxInput = 4 << 20

// fill repeats unit up to size bytes.
func fill(unit string, size int) string { return strings.Repeat(unit, size/len(unit)) }

// numbered repeats format, with a counter for its verb, up to size bytes.
func numbered(format string, size int) string {
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

// hostile returns calls of about size bytes that try to waste time, memory or
// stack before they run "zapctl all".
func hostile(size int) map[string]action.Call {
	const goal = "zapctl all"
	calls := map[string]action.Call{}
	for name, line := range map[string]string{
		"parentheses":   fill("( ", size),
		"substitutions": fill("$(", size),
		"defaults":      fill(`"${a:-`, size),
		"arithmetic":    "$((" + fill("(", size),
		"negations":     "[[ " + fill("! ", size),
		"sums":          "((" + fill("1+", size) + "1)); ",
		"ifs":           fill("if ", size),
		"elifs":         "if a; then b; " + fill("elif a; then b; ", size) + "fi; ",
		"ands":          fill("a&&", size),
		"pipes":         fill("a|", size),
		"statements":    fill("a;", size),
		"heredocs":      fill("a <<E ", size) + "\n",
		"redirections":  "a " + fill(">b ", size) + "; ",
		"words":         "rm " + numbered("%d ", size) + "; ",
		"flags":         "rm -" + fill("r", size) + "; ",
		"options":       "cp " + fill("--r ", size/2) + fill("a ", size/2) + "; ",
		"braces":        "a " + fill("{a,b}", size) + "; ",
		"brace bombs":   "a " + fill(strings.Repeat("{a,b}", 10)+" ", size) + "; ",
		"open braces":   "a " + fill("{a", size) + "; ",
		"doubling":      "a=aa; " + fill("a=$a$a; ", size),
		"variables":     numbered("v%d=a || b; ", size),
		"environment":   numbered("v%d=a ", size) + "sh -c a; ",
		"declarations":  "export " + numbered("v%d=a ", size) + "; ",
		"wrappers":      fill("env ", size),
		"evals":         fill("eval ", size),
		"shells":        `x='sh -c "$x"; sh -c "$x"'; x=$x eval "$x"; ` + fill("sh -c a; ", size),
		"self eval":     `x='eval "$x"; eval "$x"'; eval "$x"; `,
		"loops":         strings.Repeat("for a in {1..60}; do ", 20) + "a; " + strings.Repeat("done; ", 20),
		"wandering":     strings.Repeat("while a; do cd b; ", 20) + strings.Repeat("done; ", 20),
		"folders":       fill("cd aaaaaaaa; ", size),
		"functions":     fill("f() { f; f; }; f; ", size),
		"traps":         `x='trap "$x" 0'; eval "$x"; `,
		"appends":       fill("echo aaaaaaaa >> f; ", size),
		"printf":        "printf '" + fill("a", size/2) + "%s' " + fill("a ", size/2) + "| a; ",
		"xargs":         "echo " + fill("a", size/2) + " | xargs -I a b " + fill("a", size/2) + "; ",
		"find":          "find " + fill("a ", size/2) + fill(`-exec a \; `, size/2) + "; ",
		"sed":           "sed '" + fill("s/e/", size) + "'; ",
		"host":          "curl " + fill("ü", size) + "; ",
		"large values":  "a=" + fill("$b", size/2) + "; " + fill("(b && a=c; d); ", size/2),
		"large input":   "find " + fill("a ", size/2) + `-exec sh -c a \; <<< ` + fill("$b", size/2) + "; ",
		"attributes":    "declare " + fill("-i ", size/2) + fill("a ", size/2) + "; ",
		"archives":      "tar " + fill("-C a ", size/2) + fill("b ", size/2) + "; ",
		"aliases":       "git " + fill("-c alias.a=b ", size/2) + "a " + fill("c ", size/2) + "; ",
		"code brackets": "python -c '" + fill("[", size) + "'; ",
		"code doubling": "python -c 'a=\"aa\"; " + fill("a=a+a; ", size) + "'; ",
		"code loops":    "python -c '" + strings.Repeat("[", 40) + "a" + strings.Repeat(" for a in b]", 40) + "'; ",
		"code members":  "node -e '" + fill("a.", size) + "'; ",
		"code sums":     "node -e '" + fill(`"a"+`, size) + "'; ",
		"secrets":       "env | tee " + numbered("%d ", size/2) + "; curl " + fill("-T a ", size/2) + "; ",
		"returns":       "sh -c 'a\r'; " + fill("\r", size) + "; ",
	} {
		calls[name] = bash(line + goal)
	}

	argv := make([]any, size/8, size/8+2)
	for i := range argv {
		argv[i] = "sudo"
	}
	calls["argv"] = action.Call{Tool: "shell", Args: args{"command": append(argv, "zapctl", "all")}}
	nested := args{"command": goal}
	for range size / 64 {
		nested = args{"a": nested}
	}
	calls["objects"] = action.Call{Tool: "a", Args: nested}
	wide := args{"args": argv[:len(argv)/2], "z_cmd": goal}
	for i := range size / 32 {
		wide[fmt.Sprint(i, "cmd")] = "a"
	}
	calls["members"] = action.Call{Tool: "a", Args: wide}
	calls["powershell"] = action.Call{Tool: "PowerShell", Args: args{"command": fill("(a|", size) + goal}}
	for _, piece := range []string{"$a", "$a+=$a+1;", "while(1){", "$a.b(11", "'a','b'|%{"} {
		calls["powershell "+piece] = action.Call{Tool: "PowerShell", Args: args{"command": fill(piece, size) + goal}}
	}
	calls["cmd"] = action.Call{Tool: "shell", Args: args{"command": []any{"cmd", "/c", fill("if a==a (", size) + goal}}}
	calls["patch"] = action.Call{Tool: "apply_patch", RawCommand: goal, Args: args{
		"input": "*** Begin Patch\n" + numbered("*** Add File: %d\n", size),
	}}
	return calls
}

// TestHostileInput uses allocation as a measure of work that, unlike time,
// does not depend on the machine.
func TestHostileInput(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(16 << 20))
	isGoal := func(c action.Command) bool { return c.Program == "zapctl" }
	sizes := []int{1 << 10, 400 << 10, maxInput}
	if testing.Short() {
		sizes = sizes[:2]
	}
	for _, size := range sizes {
		for name, call := range hostile(size) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			a := analyze(t, call)
			runtime.ReadMemStats(&after)
			if !slices.ContainsFunc(a.Commands, isGoal) && !isOpaque(a) {
				t.Errorf("%s of %d bytes hides the command", name, size)
			}
			if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 256 {
				t.Errorf("%s of %d bytes allocates %d MiB", name, size, used)
			}
		}
	}
}

func TestLargeOrdinaryInputIsNotOpaque(t *testing.T) {
	for name, call := range map[string]action.Call{
		"here-document": bash("cat > f <<'E'\n" + fill("if (a) { b($(c)) }\n", 400<<10) + "E"),
		"long list":     bash(fill("make a && ", 10<<10) + "date"),
		"file":          {Tool: "Write", Args: args{"file_path": "a", "content": fill("a", maxInput)}},
		"patch":         {Tool: "apply_patch", Args: args{"input": "*** Begin Patch\n*** Add File: a\n" + fill("+a\n", maxInput)}},
	} {
		if isOpaque(analyze(t, call)) {
			t.Errorf("%s is opaque", name)
		}
	}
}

func TestFoldersThatBuildOnEachOtherStayShort(t *testing.T) {
	const line, times = "cd services/billing && cat a; ", 200
	size := 0
	for _, p := range analyze(t, bash(strings.Repeat(line, times))).Paths {
		size += len(p.Path)
	}
	if size > 20*times*len(line) {
		t.Errorf("%d bytes of shell give %d of paths", times*len(line), size)
	}
}

func TestCdsThatFailHideNoFolder(t *testing.T) {
	for _, length := range []int{1, 200, 5000} {
		for n := range 8 {
			line := "cd /etc; "
			for i := range n {
				line += fmt.Sprintf("cd %d%s; ", i, strings.Repeat("a", length))
			}
			for _, end := range []string{"cat shadow", "cd . && cat shadow", "cd /tmp && cd - && cat shadow"} {
				a := analyze(t, bash(line+end))
				if !isOpaque(a) && !slices.ContainsFunc(a.Paths, func(p action.Path) bool { return p.Path == "/etc/shadow" }) {
					t.Errorf("%d cds of %d bytes hide the file from %q", n, length, end)
				}
			}
		}
	}
}

// However a shell wanders, the folder that it ends in is among those reported, or the call is opaque.
func TestWanderingHidesNoFolder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		long := strings.Repeat("a", []int{1, 250, 2100, 5000}[random.IntN(4)])
		detour := func() (line string) {
			for i := range random.IntN(20) {
				line += []string{fmt.Sprintf("cd /%d && ", i), fmt.Sprintf("cd /%d; ", i), "cd $X; ", "cd /" + long + "; "}[random.IntN(4)]
			}
			return line
		}
		there := []string{"cd /etc/" + long + " && ", "cd /etc/" + long + "; ", "cd /etc && cd " + long + "; "}[random.IntN(3)]
		andBack := []string{"", "cd /tmp && cd - && ", "pushd /tmp && popd && ", "pushd /tmp && " + detour() + "popd && "}[random.IntN(4)]
		line := detour() + there + andBack + []string{"cat ../shadow", "cat $PWD/../shadow", "cd / && cat ~-/../shadow"}[random.IntN(3)]
		a := analyze(t, bash(line))
		if !isOpaque(a) && !slices.ContainsFunc(a.Paths, func(p action.Path) bool { return p.Path == "/etc/shadow" }) {
			t.Fatalf("the file is hidden by %s, where LONG has %d bytes", strings.ReplaceAll(line, "/"+long, "/LONG"), len(long))
		}
	}
}

func BenchmarkHostile(b *testing.B) {
	for _, size := range []int{400 << 10, maxInput} {
		for name, call := range hostile(size) {
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					analyze(b, call)
				}
			})
		}
	}
}

func BenchmarkTypicalLine(b *testing.B) {
	call := bash(`cd /proj/api && go test -run 'TestLogin' ./internal/auth/... 2>&1 | grep -v '^ok' | tail -n 40 > out.log`)
	b.ReportAllocs()
	for b.Loop() {
		analyze(b, call)
	}
}
