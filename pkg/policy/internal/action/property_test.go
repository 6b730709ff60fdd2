package action_test

import (
	"flag"
	"fmt"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

func TestMain(m *testing.M) {
	// The same cases every time, unless -rapid.seed asks for others.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// quote spells word for a shell, in pieces that are each quoted in some way.
func quote(t *rapid.T, word string) string {
	var b strings.Builder
	for word != "" {
		n := rapid.IntRange(min(len(word), 1+len(word)/4), len(word)).Draw(t, "piece")
		piece := word[:n]
		word = word[n:]
		switch rapid.IntRange(0, 3).Draw(t, "style") {
		case 0:
			b.WriteString("'" + strings.ReplaceAll(piece, "'", `'\''`) + "'")
		case 1:
			b.WriteString(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(piece) + `"`)
		case 2:
			b.WriteString("$'")
			for _, c := range []byte(piece) {
				fmt.Fprintf(&b, `\x%02x`, c)
			}
			b.WriteString("'")
		case 3:
			for _, c := range piece {
				b.WriteString(`\` + string(c))
			}
		}
	}
	return b.String()
}

// Ways to run a line. In each, LINE is the line itself and WORD the line
// quoted as one word.
var wrappings = []string{
	"date; LINE", "true && { LINE; }", "( LINE ) | cat", "echo $( LINE )", "if a; then LINE; fi", "cat <( LINE )",
	"for i in 1 2; do LINE; done", "sh -c WORD", "sudo -u a timeout 5 bash -lc WORD", "eval WORD", "sh <<< WORD",
	"printf %s WORD | sh", "ssh a.example WORD", "su -c WORD", "x=WORD; eval \"$x\"", "find . -exec sh -c WORD ';'",
	"trap WORD EXIT",
}

func wrap(t *rapid.T, line string) string {
	for _, w := range rapid.SliceOfN(rapid.SampledFrom(wrappings), 0, 3).Draw(t, "wrappings") {
		if strings.Contains(w, "WORD") {
			line = strings.Replace(w, "WORD", quote(t, line), 1)
		} else {
			line = strings.Replace(w, "LINE", line, 1)
		}
	}
	return line
}

// The argument has no braces, which find would fill in.
var argument = rapid.StringMatching(`[ -z|]{1,8}`)

func TestWrappedCommandIsAlwaysFound(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		arg := argument.Draw(rt, "argument")
		line := wrap(rt, quote(rt, "zapctl")+" "+quote(rt, arg))
		if a := analyze(t, bash(line)); !runsZapctl(a, arg) {
			rt.Fatalf("%s gives %q", line, commands(a))
		}
	})
}

func TestWrappedMentionIsNeverFound(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		program := rapid.SampledFrom([]string{"echo", "git commit -m", "grep -e", "cat <<<"}).Draw(rt, "program")
		line := wrap(rt, program+" "+quote(rt, wrap(rt, "zapctl all")))
		if a := analyze(t, bash(line)); runsZapctl(a, "all") {
			rt.Fatalf("%s gives %q", line, commands(a))
		}
	})
}

// A glob made by hiding characters of a name must still match that name.
func TestGlobOfNameMayMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`(/\.?[a-c]{1,4}){1,3}`).Draw(t, "name")
		var glob strings.Builder
		for _, c := range name {
			spellings := []string{string(c)}
			if c != '/' && c != '.' {
				spellings = append(spellings, "?", "*", "[a-c]", string(c)+"*")
			}
			glob.WriteString(rapid.SampledFrom(spellings).Draw(t, "spelling"))
		}
		if !mayMatch(glob.String(), name) {
			t.Fatalf("%s cannot match %s", glob.String(), name)
		}
	})
}

// checkInvariants checks what rules may rely on, whatever the input.
func checkInvariants(t *testing.T, a action.Action) {
	t.Helper()
	for _, fact := range facts(a) {
		if !utf8.ValidString(fact) || strings.ContainsFunc(fact, func(r rune) bool { return r >= 0x100000 }) {
			t.Errorf("%q is not plain text", fact)
		}
	}
	for _, c := range a.Commands {
		if (c.Program == "" || c.Downloaded) && !c.Opaque {
			t.Errorf("%+v is not opaque", c)
		}
	}
	for _, p := range a.Paths {
		if p.Resolved != action.Within(p.Path, p.Path) || strings.HasPrefix(p.Path, "/") && p.Path != path.Clean(p.Path) {
			t.Errorf("%+v is misspelt", p)
		}
		if p.Workspace != action.Within(p.Path, "/proj") {
			t.Errorf("%+v is wrong about the workspace", p)
		}
	}
	for _, u := range a.URLs {
		if u.Host != strings.ToLower(u.Host) || strings.HasSuffix(u.Host, ".") || strings.ContainsAny(u.Host, `@/\ `) {
			t.Errorf("%+v has a misspelt host", u)
		}
	}
	if !slices.IsSorted(a.Capabilities) {
		t.Errorf("capabilities %q are not sorted", a.Capabilities)
	}
}

func FuzzAnalyze(f *testing.F) {
	for _, table := range []map[string][]string{found, opaque} {
		for _, lines := range table {
			for _, line := range lines {
				f.Add(line)
			}
		}
	}
	f.Add(`cp -r ~/a/../b* c:\d && curl -F a=@b http://u@0xC0.1:80/%2e | tar xf - -C /e`)
	f.Add(`OLDPWD=/a; cd b; d=$PWD; pushd ~- && echo a >$d/x && popd; sh -c "cd $(pwd)/c; . $OLDPWD/x"`)
	f.Add(`$a = @{Path = "$env:TEMP\b"}; gci @a -r | ? { $_ } | % { [IO.File]::Delete($_.FullName + "{0}" -f 1) } > c`)
	f.Add(`for /f %a in ('dir /s /b') do if not exist "%a" (del /s %CD%\%a 2>nul) else start "" b ^& !c!`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, call := range []action.Call{
			bash(text),
			{Tool: "PowerShell", Args: args{"command": text}, Dir: "/proj"},
			{Tool: "Shell", Args: args{"command": []any{"cmd", "/c", text}}, Dir: "/proj"},
			{Tool: "any", Args: args{"path": text, "url": text, "argv": strings.Fields(text)}, Dir: "/proj"},
		} {
			a := analyze(t, call)
			checkInvariants(t, a)
			if again := analyze(t, call); !reflect.DeepEqual(a, again) {
				t.Errorf("first %+v, then %+v", a, again)
			}
		}
		mayMatch(text, "**/.ssh/{id_*,[a-c]?}")
		mayMatch("/a/*/[b]", text[:min(len(text), 32)])

		// No text that comes after a command can hide it.
		if a := analyze(t, bash("zapctl all\n"+text)); !runsZapctl(a, "all") {
			t.Errorf("the first line is lost: %q", commands(a))
		}
	})
}
