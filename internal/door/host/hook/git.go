package hook

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// gitTimeout bounds all that the hook asks git about one call.
const gitTimeout = time.Second

// mayDiscard finds the commands of git that Guardian lets pass in a clean tree.
// It is compiled on first use, which most events do not get to.
var mayDiscard = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bgit\b[^\n;|&]*\s(reset\b[^\n;|&]*--h|checkout|co |switch|restore|clean|rm |read-tree)`)
})

// seeGit returns what the repository in the agent's folder shows about a shell command, or nil.
// It runs git only if that could change the decision.
func (e *event) seeGit(ctx context.Context) *acs.Git {
	command := e.input.View.Get("command").Text()
	// Codex does not show hooks the folder in which a command runs.
	if !strings.Contains(command, "git") || e.replayed || e.host == Codex || !filepath.IsAbs(e.cwd) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var seen acs.Git
	if mayDiscard().MatchString(command) {
		seen.Clean = cleanKinds(ctx, e.cwd)
	}
	if strings.Contains(command, "--force-w") {
		head, _ := runGit(ctx, e.cwd, "symbolic-ref", "refs/remotes/origin/HEAD") // many clones have none
		seen.DefaultBranch = strings.TrimPrefix(strings.TrimSpace(head), "refs/remotes/origin/")
	}
	if seen.Clean == nil && seen.DefaultBranch == "" {
		return nil
	}
	return &seen
}

// cleanKinds returns the kinds of file that hold no work in the repository around dir. In doubt
// it returns none.
func cleanKinds(ctx context.Context, dir string) []string {
	args, ok := withoutFilters(ctx, dir)
	if !ok {
		return nil
	}
	// Status in a submodule would obey the submodule's settings.
	status, err := runGit(ctx, dir, append(args, "status", "--porcelain", "-z", "--no-renames",
		"--untracked-files=normal", "--ignored=matching", "--ignore-submodules=all")...)
	if err != nil {
		return nil
	}
	dirty := map[string]bool{}
	for entry := range strings.SplitSeq(status, "\x00") {
		switch {
		case strings.HasPrefix(entry, "??"):
			dirty[acs.GitUntracked] = true
		case strings.HasPrefix(entry, "!!"):
			dirty[acs.GitIgnored] = true
		case entry != "":
			dirty[acs.GitTracked] = true
		}
	}
	dirty[acs.GitTracked] = dirty[acs.GitTracked] || mayHideChanges(ctx, dir)
	kinds := []string{acs.GitTracked, acs.GitUntracked, acs.GitIgnored}
	return slices.DeleteFunc(kinds, func(kind string) bool { return dirty[kind] })
}

// withoutFilters returns the options that switch off each filter in git's settings. Status would
// run them to compare a file.
func withoutFilters(ctx context.Context, dir string) (args []string, ok bool) {
	names, err := runGit(ctx, dir, "config", "--list", "--name-only", "-z")
	for name := range strings.SplitSeq(names, "\x00") {
		if !strings.HasPrefix(name, "filter.") {
			continue
		}
		if strings.Contains(name, "=") {
			return nil, false // -c cannot name it
		}
		args = append(args, "-c", name+"=")
	}
	return args, err == nil
}

// mayHideChanges reports whether the index has entries that status has not compared: submodules,
// and files that git is told to take as unchanged.
func mayHideChanges(ctx context.Context, dir string) bool {
	index, err := runGit(ctx, dir, "ls-files", "-v", "--stage", "-z", "--", ":/")
	for entry := range strings.SplitSeq(index, "\x00") {
		if entry != "" && (!strings.HasPrefix(entry, "H ") || strings.HasPrefix(entry, "H 160000")) {
			return true
		}
	}
	return err != nil
}

// runGit returns what git prints. The agent can write the repository's settings, so git is kept
// from running a monitor, a hook or a transport that they name. It writes nothing.
func runGit(ctx context.Context, dir string, args ...string) (string, error) {
	safe := []string{
		"--no-optional-locks", "--no-pager",
		"-c", "core.fsmonitor=", "-c", "core.untrackedCache=false", "-c", "core.hooksPath=" + os.DevNull,
	}
	cmd := exec.CommandContext(ctx, "git", append(safe, args...)...)
	cmd.Dir, cmd.WaitDelay = dir, gitTimeout/10
	// With GIT_CONFIG, the list of settings would come from another file than status reads.
	env := slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_CONFIG=") })
	cmd.Env = append(env, "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1")
	out, err := cmd.Output()
	return string(out), err
}
