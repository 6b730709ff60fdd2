package hook_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/door/host/hook"
)

const gitPolicy = `
policy: test
default: allow
rules:
  - {id: loss, when: 'commands.exists(c, c.effects.size() > 0)', decision: deny}
`

// A repository is a real one, with the file a.txt committed.
type repository struct {
	*rig
	dir string
}

func newRepository(t *testing.T) repository {
	r := repository{rigWith(t, gitPolicy), t.TempDir()}
	r.git("init")
	r.write("a.txt", "one")
	r.write(".gitignore", "*.log")
	r.git("add", ".")
	r.git("-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", "first")
	return r
}

func (r repository) git(args ...string) {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", args...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("git %v: %v: %s", args, err, out)
	}
}

func (r repository) write(name, text string) {
	r.t.Helper()
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r repository) wantStop(h *hook.Host, command string, stops bool) {
	r.t.Helper()
	text := strings.Replace(event(h, "PreToolUse", call("Bash", command)), `"/proj"`, fmt.Sprintf("%q", r.dir), 1)
	text = strings.Replace(text, `"id-`, fmt.Sprintf(`"id-%d`, time.Now().UnixNano()), 1)
	if a := h.Run(r.t.Context(), strings.NewReader(text), r.setup); strings.Contains(a.Stdout, "test/loss") != stops {
		r.t.Errorf("%s: got %+v", command, a)
	}
}

func TestCleanTreePasses(t *testing.T) {
	r := newRepository(t)
	for _, command := range []string{"git reset --hard", "git checkout .", "git checkout HEAD src", "git clean -fdx"} {
		r.wantStop(claude, command, false)
	}

	r.write("debug.log", "")
	r.wantStop(claude, "git clean -fdx", true)
	r.wantStop(claude, "git clean -fd", false)
	r.git("config", "status.showUntrackedFiles", "no")
	r.write("new.txt", "")
	r.wantStop(claude, "git clean -fd", true)
	r.wantStop(claude, "git reset --hard", false)
	r.write("a.txt", "changed")
	r.wantStop(claude, "git reset --hard", true)
	r.git("update-index", "--assume-unchanged", "a.txt")
	r.wantStop(claude, "git reset --hard", true)

	r.dir = t.TempDir()
	r.wantStop(claude, "git reset --hard", true)
}

func TestCodexMayRunInAnotherFolder(t *testing.T) {
	newRepository(t).wantStop(codex, "git reset --hard", true)
}

func TestLookingAtTheTreeRunsNothing(t *testing.T) {
	r := newRepository(t)
	marker := filepath.Join(t.TempDir(), "ran")
	r.write(".git/info/attributes", "* filter=mark")
	for _, key := range []string{"core.fsmonitor", "filter.mark.clean", "filter.mark.process"} {
		r.git("config", key, fmt.Sprintf("touch %q; false", marker))
	}
	r.git("config", "filter.mark.required", "true")
	// With another time, git has to compare the content.
	if err := os.Chtimes(filepath.Join(r.dir, "a.txt"), time.Unix(1e9, 0), time.Unix(1e9, 0)); err != nil {
		t.Fatal(err)
	}
	r.wantStop(claude, "git reset --hard", false)
	if _, err := os.Stat(marker); err == nil {
		t.Error("git ran a command from the repository's settings")
	}
}

func TestDefaultBranchOfAnotherName(t *testing.T) {
	r := newRepository(t)
	r.wantStop(claude, "git push --force-with-lease origin develop", false)
	r.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
	r.wantStop(claude, "git push --force-with-lease origin develop", true)
}
