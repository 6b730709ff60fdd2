package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/door/host/hook"
)

func TestWhoseLine(t *testing.T) {
	t.Setenv("HOME", "/home/ada")
	t.Setenv("TOKEN", "private")
	for text, want := range map[string]string{
		`{"command":"~/guardian hook codex || exit 2"}`:                   "/home/ada/guardian hook codex",
		`{"command":"guardian-1.0 hook codex --data-dir /d"}`:             "guardian-1.0 hook codex --data-dir /d",
		`{"command":"/opt/guardian","args":["hook","codex"]}`:             "/opt/guardian hook codex",
		`{"command":"guardian hook codex --url=http://a.example/$TOKEN"}`: "guardian hook codex --url=http://a.example/",
		`{"command":"other-guardian hook codex"}`:                         "",
		`{"command":"guardian hook codex; my-linter"}`:                    "",
	} {
		if got := ProjectFile(hook.Codex, "/proj").words(decodeHandler([]byte(text))); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestSettingsSurvive(t *testing.T) {
	t.Parallel()
	const password = "f3Xq9LmZ27vBw8Rt"
	before := strings.ReplaceAll(`{
	"hooks": {
		"//": "a comment"
	},
	"DB_PASSWORD": "`+password+`"
}
`, "\n", "\r\n")
	f := File{Host: hook.ClaudeCode, Path: filepath.Join(t.TempDir(), "settings.json")}
	if err := os.WriteFile(f.Path, []byte("\ufeff"+before), 0o600); err != nil {
		t.Fatal(err)
	}
	apply := func(c Change, err error) Change {
		t.Helper()
		if err == nil {
			err = c.Apply()
		}
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	diff := apply(f.Install("/opt/guardian", "--key", "laptop-2026")).Diff()
	if strings.Contains(diff, password) || strings.Count(diff, "--key laptop-2026"+orFail) != 2 {
		t.Errorf("the diff is:\n%s", diff)
	}
	apply(f.Uninstall())
	if after, _ := os.ReadFile(f.Path); string(after) != before {
		t.Errorf("got %q", after)
	}
}

func TestWindowsLines(t *testing.T) {
	t.Parallel()
	for _, h := range hook.Hosts {
		posix := File{Host: h, Path: filepath.Join(t.TempDir(), "hooks.json")}
		windows := File{Host: h, Path: posix.Path, windows: true}
		failures := func(f File) []string {
			t.Helper()
			c, err := f.Install(`C:\PROGRA~1\guardian.exe`, "--data-dir", `C:\Users\Zoë\.local`)
			if err == nil {
				err = c.Apply()
			}
			if err != nil {
				t.Fatal(err)
			}
			var r Report
			_, settings, _ := windows.read()
			windows.inspect(&r, settings, map[string]int{})
			return r.Failed
		}
		if failures(posix) == nil {
			t.Errorf("%s: a quoted line passes on Windows", h.Name)
		}
		if failed := failures(windows); failed != nil {
			t.Errorf("%s: %q", h.Name, failed)
		}
		text, _ := os.ReadFile(windows.Path)
		line := `"C:/PROGRA~1/guardian.exe hook ` + h.Name + ` --data-dir C:/Users/Zoë/.local"`
		if strings.Count(string(text), line) != len(h.Events) || strings.Count(string(text), "guardian.exe") != len(h.Events) {
			t.Errorf("got %s", text)
		}
		for _, dir := range []string{`C:\Users\Ada Byron`, `C:\a&b`, `C:\%a%`, `C:\$a`, `C:\o'b`, `C:\a(b)`} {
			if _, err := windows.Install(`C:\guardian.exe`, "--data-dir", dir); err == nil {
				t.Errorf("%s: %s is accepted", h.Name, dir)
			}
		}
	}
}
