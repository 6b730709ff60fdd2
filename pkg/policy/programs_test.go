package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// TestRows runs the examples of each row of the table of programs through builtin:default.
func TestRows(t *testing.T) {
	t.Parallel()
	set := load(t, "builtin:default")
	for _, row := range action.BuiltinRows() {
		try := func(line string, stops bool) {
			in := bash(line)
			in.Agent.Dir = "/home/ada/app"
			place := fmt.Sprintf("%s:%d: %s", row.Place.File, row.Place.Line, line)
			if v := set.Evaluate(t.Context(), in); (v.Decision != acs.Allow) != stops {
				t.Errorf("%s: got %s. %s", place, v.Decision, v.Reasoning)
			}
		}
		for _, err := range row.Try(t.Context(), nil) {
			t.Error(err)
		}
		for _, line := range row.Stop {
			try(line, true)
		}
		for _, line := range row.Pass {
			try(line, false)
		}
	}
}

// inProject returns a shell call in a project whose tree is clean in some kinds of file.
func inProject(line string, clean ...string) *policy.Input {
	in := bash(line)
	in.Agent.Dir, in.Agent.Git.Clean = "/home/ada/app", clean
	return in
}

// wantStops checks that the lines of one text are stopped, and those of another are not.
func wantStops(t *testing.T, set *policy.Set, stopped, passed string, clean ...string) {
	t.Helper()
	for text, stops := range map[string]bool{stopped: true, passed: false} {
		for line := range strings.Lines(strings.TrimSpace(text)) {
			if v := set.Evaluate(t.Context(), inProject(line, clean...)); (v.Decision != acs.Allow) != stops {
				t.Errorf("%s: got %s. %s", strings.TrimSpace(line), v.Decision, v.Reasoning)
			}
		}
	}
}

const zapctl = `
policy: team
default: allow
programs:
  - program: zapctl
    options: -c,--context= -o,--output=write
    traits: abbreviates
  - program: zapctl
    subcommand: [db|database drop*, '** wipe']
    if-flags: -f,--force
    unless-flags: -n,--dry-run --target=test*
    unless-env: ZAP_ENV=test
    effect: destroys-data
    loss: This deletes the shop's orders.
    stop: zapctl db drop -f
    pass: zapctl db drop
  - {program: zapctl purge, operands: delete..., traits: recurses}
  - {program: zapctl exec, operands: text command}
`

func TestMatchingRows(t *testing.T) {
	t.Parallel()
	set := load(t, "builtin:default", zapctl)
	wantStops(t, set, `
		zapctl -c prod database drop-all --force
		zapctl --unknown value db --other drop -vf
		zapctl -c db db drop --forc
		zapctl a b wipe --force=true
		zapctl db drop -f -n --no-dry-run
		zapctl db drop -f --dry-run=false
		zapctl db drop -f --dry-run false
		zapctl db drop -f --dry-run=$MAYBE
		zapctl db drop -f -- --dry-run
		zapctl db drop -f -c --dry-run
		zapctl db drop -f -c --help
		zapctl db drop -f --target prod
		ZAP_ENV=prod zapctl db drop -f
		sudo env A=b timeout 5 bash -c 'npx ZapCtl.exe DB drop -f'
		python3 tools/zapctl db drop -f
		zapctl purge ~/Documents
		zapctl -o /etc/hosts list
		zapctl exec web git reset --hard`, `
		zapctl db list -f
		zapctl list db drop -f
		zapctl -c db drop -f
		zapctl db drop -- -f
		zapctl db drop -f --no-force
		zapctl db drop --force=false
		zapctl db drop -fn
		zapctl db drop -f --no-dry-run --dry
		zapctl db drop -f --target test1
		zapctl db drop -f --target=TEST
		zapctl db drop -f --help
		zapctl db drop -f -h
		zapctl help wipe -f
		export ZAP_ENV=test; zapctl db drop -f
		echo zapctl db drop -f
		zapctl purge build`)
	wantStops(t, load(t, "builtin:default"), "git stash clear", "zapctl db drop -f")
}

func TestReasonNamesTheLoss(t *testing.T) {
	t.Parallel()
	own := rules(`{id: r, decision: deny, when: 'commands.exists(c, "destroys-recovery" in c.effects)',
  reason: No. Never.}`)
	set := load(t, "builtin:coding", own)
	for line, reason := range map[string]string{
		"git reset --hard": "This discards every uncommitted change to tracked files. Commit or stash",
		"git stash clear":  "This deletes every stash. No. Never.",
	} {
		if got := set.Evaluate(t.Context(), bash(line)).Reasoning; !strings.HasPrefix(got, reason) {
			t.Errorf("%s: got %q, want %q", line, got, reason)
		}
	}
}

func TestExamplesOfRows(t *testing.T) {
	t.Parallel()
	set := load(t, `{policy: p, default: allow, programs: [
  {program: a, kinds: mine},
  {program: a, if-flags: -f, effect: publishes, loss: Gone., stop: [a -f, a --force], pass: [a, a -fn]}]}`)
	results := set.TryRows(t.Context())
	if got := fmt.Sprint(results); len(results) != 1 || len(results[0].Errors) != 2 ||
		!strings.Contains(got, `not match its example "a --force"`) || !strings.Contains(got, `counterexample "a -fn"`) {
		t.Errorf("got %s", got)
	}
	if got := fmt.Sprint(set.Warnings()); !strings.Contains(got, "no rule reads the effect publishes") {
		t.Errorf("got the warnings %s", got)
	}
}

func TestKindsOfPrograms(t *testing.T) {
	t.Parallel()
	set := load(t, "builtin:coding",
		"{policy: p, default: allow, programs: {program: slay, kinds: [kills, controls-processes]}}")
	wantStops(t, set, "slay guardian", "slay node")
}

func TestMistakesInRows(t *testing.T) {
	t.Parallel()
	const rest = "effect: publishes, loss: Gone., stop: a, pass: b"
	for row, message := range map[string]string{
		"{program: a}":                                 `the key "effect" is missing`,
		"{program: a, effect: publish}":                `did you mean "publishes"?`,
		"{program: a, effect: publishes, loss: Gone.}": `the key "stop" is missing`,
		"{program: bin/a, " + rest + "}":               "leave out its folder",
		"{program: a --force, " + rest + "}":           "put it under if-flags",
		"{program: a, if-flags: force, " + rest + "}":  `"force" is not an option`,
		"{program: a, if-operand: '^(', " + rest + "}": "not a valid pattern",
		"{program: a, if-count: many, " + rest + "}":   "not a count",
		"{program: a, if-env: A, " + rest + "}":        "has no value",
		"{program: a, options: -o=wrte}":               `did you mean "write"?`,
		"{program: a, operands: read... write...}":     "only one role can repeat",
		"{program: a b, kinds: kills}":                 "belong to whole programs",
		"{program: a b*, options: -f}":                 "need the exact program",
		"{program: a, subcommand: 'b,c', options: -f}": "has a comma",
		"{program: ',', subcommand: b, " + rest + "}":  "names no program",
	} {
		_, err := policy.Load(sources(t, "policy: p\nprograms:\n  - "+row)...)
		if err == nil || !strings.Contains(err.Error(), message) || !strings.Contains(err.Error(), "0.yaml:3:") {
			t.Errorf("%s: got %v, want %s", row, err, message)
		}
	}
}

func TestGit(t *testing.T) {
	t.Parallel()
	wantStops(t, load(t, "builtin:default"), `
		git -c core.pager=cat --git-dir .git --work-tree . reset --hard
		/usr/lib/git-core/git-reset --hard
		git -c alias.undo='reset --hard' undo
		git config alias.undo '!git clean -fd' && git undo
		git submodule foreach --recursive git reset --hard
		git submodule foreach 'git clean -xfd'
		ssh web 'cd app && git reset --hard'
		git checkout -- .
		git checkout -q -f main
		git checkout --force origin/main
		git checkout -f HEAD .
		git checkout main src/
		git checkout HEAD src
		git checkout ./src
		git checkout src/components
		git checkout -- "$PWD"
		git checkout -- /home/ada/app
		git checkout -- *
		git checkout -- .github
		git checkout -- ':!main.go'
		git checkout :/
		git checkout -- "$(git rev-parse --show-toplevel)"
		git restore $(git diff --name-only)
		git restore --pathspec-from-file=list.txt
		git restore --source HEAD~1 --worktree internal
		git restore --staged --no-staged .
		git restore {a,b,c,d,e,f,g,h,i,j,k}.go
		git clean -f -e keep.txt
		git clean -ffdX
		git stash; git stash drop
		git gc --prune=all
		git config --global gc.pruneExpire now
		rm -rf .git/objects
		rm .git/refs/stash
		cd .git && rm -rf logs
		rm -rf .git/*
		rm -rf .[!.]*
		rm -rf lib/.git
		mv .git /tmp/old
		find .git/objects -type f -delete
		find . -name .git -exec rm -rf {} +
		: > .git/logs/HEAD
		git clone https://example.com/a.git; cd a; git reset --hard
		git clone https://example.com/a.git || cd a && git reset --hard
		rsync -a --delete -e -n empty/ ~/`, `
		git reset
		git reset --mixed HEAD~2
		git reset HEAD -- .
		git reset --help --hard
		git commit -m 'git reset --hard'
		git log --grep reset --hard
		git --no-pager add clean -f
		git checkout -
		git checkout -b topic origin/main
		git checkout "$BRANCH"
		git checkout main --
		git checkout 'HEAD@{1}'
		git checkout HEAD~1 -- go.mod go.sum .gitignore LICENSE bin/setup
		git checkout -- 'app/[id]/page.tsx'
		git checkout --theirs package-lock.json
		git checkout -p .
		for f in a.go b.go; do git restore "$f"; done
		git restore -S .
		git clean --dry-run -fdx
		git merge --abort
		git stash pop
		git stash push -m clear
		git gc --auto
		rm -f .git/index.lock .git/refs/heads/main.lock
		rm -rf .git/rebase-merge .git/hooks/pre-commit /tmp/a/.git
		find .git -name '*.lock' -delete
		find . -name '*.pyc' -delete
		cp -r .git /tmp/backup
		git clone https://example.com/a.git && rm -rf a/.git
		git clone https://example.com/a.git && cd a && git reset --hard 1a2b3c
		git clone https://example.com/a.git /tmp/b && git -C /tmp/b checkout -f v1
		rsync -n --delete -a empty/ ~/
		rsync -avn --delete src/ /srv/www`)
}

func TestCleanTree(t *testing.T) {
	t.Parallel()
	set := load(t, "builtin:default")
	wantStops(t, set, `
		git clean -fdx
		git reset --hard HEAD~9 && git clean -fd
		make && git reset --hard
		bash build.sh && git reset --hard
		echo x >> main.go; git checkout .
		git stash pop && git reset --hard
		git reset --soft HEAD~1 && git reset --hard
		cd lib && git reset --hard
		git -C ../other reset --hard
		GIT_WORK_TREE=../other git reset --hard
		git --work-tree=../other reset --hard
		git -c core.worktree=../other reset --hard
		git submodule foreach git reset --hard
		docker exec web git reset --hard
		while true; do git reset --hard; make; done
		git stash clear`, `
		git reset --hard HEAD~1
		git reset --hard && git clean -fd
		git status; git fetch origin 2>&1 | tail -1 && git checkout main && git reset --hard origin/main
		cd /home/ada/app && git -C . checkout -- .
		bash -lc 'timeout 5 git restore .' && make`, acs.GitTracked, acs.GitUntracked)
	wantStops(t, set, "git clean -fd\ngit reset --hard origin/main", "git reset --hard\ngit checkout .", acs.GitTracked)
}
