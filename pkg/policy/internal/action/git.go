package action

import (
	"slices"
	"strings"
)

const (
	gitMessage   = "-m,--message= -F,--file=read "
	gitTransport = "--upload-pack,--receive-pack,--exec=shell --depth= -o,--server-option= -j,--jobs= "
)

var gitPrograms = map[string]program{
	"git": {
		options: "-C=dir -c=setting --config-env=code --git-dir=read --work-tree=dir --namespace= --exec-path?code --attr-source=",
		traits:  ownOptions | abbreviates,
	},
	"git *": {options: "--output=write"},
	"git log, git show, git diff, git shortlog, git rev-list, git blame": {
		options: `-n,--max-count= -S= -G= -L= --grep= --author= --committer= --since,--after= --until,--before=
			--format,--pretty? --output=write`,
	},
	"git grep": {options: grepOptions + "-O,--open-files-in-pager?shell", operands: "pattern guess..."},
	"git commit": {
		options: gitMessage + `-C,--reuse-message,-c,--reedit-message= -t,--template=read --author= --date= --fixup= --squash=
			--trailer= -S,--gpg-sign? -u,--untracked-files? -n,--no-verify --amend -a,--all`,
	},
	"git merge, git notes": {options: gitMessage + "-s,--strategy= -X,--strategy-option= --no-verify", operands: "text..."},
	"git tag":              {options: gitMessage + "-u,--local-user= -d,--delete -f,--force", operands: "text..."},
	"git stash":            {options: "-m,--message="},
	"git branch":           {options: "-d,--delete -D -f,--force -u,--set-upstream-to= --format= --sort=", operands: "text..."},
	"git switch":           {options: "-c,--create,-C,--force-create= -f,--force --discard-changes", operands: "text..."},
	"git reset":            {options: "--hard --soft --mixed --merge --keep"},
	"git config":           {options: "-f,--file=write --global --system --local", operands: "text..."},
	"git rebase":           {options: "-x,--exec=shell --onto= -s,--strategy= -X,--strategy-option=", operands: "text..."},
	"git difftool":         {options: "-x,--extcmd=shell -t,--tool="},
	"git filter-branch": {
		options: "--tree-filter,--index-filter,--env-filter,--msg-filter,--commit-filter,--parent-filter,--setup=shell -f,--force",
	},
	"git bisect run":        {operands: "command"},
	"git submodule foreach": {operands: "line"},

	"git checkout": {options: "-b,-B,--orphan= -f,--force", operands: "text...", run: runGitCheckout},
	"git restore":  {options: "-s,--source= -S,--staged -W,--worktree", operands: "write...", traits: recurses},
	"git rm":       {options: "-r:recursive -f,--force -n,--dry-run,--cached:query", operands: "delete..."},
	"git mv":       {operands: "move... target", traits: recurses},
	"git clean": {
		options: "-f,--force -e,--exclude= -n,--dry-run:query", operands: "delete...", traits: recurses | fromHere,
	},
	"git init":            {options: "-b,--initial-branch= --template=read", operands: "write"},
	"git archive":         {options: "-o,--output=write --remote=repo --format= --prefix="},
	"git worktree add":    {options: "-b,-B= --reason=", operands: "write text", traits: recurses},
	"git worktree remove": {options: "-f,--force", operands: "delete", traits: recurses},

	"git push": {
		options: `-f,--force --force-with-lease? --force-if-includes -d,--delete --mirror --prune --all --tags --follow-tags
			--no-verify -n,--dry-run -u,--set-upstream -o,--push-option= --repo=repo --receive-pack,--exec=shell`,
		operands: "repo text...", traits: connects,
	},
	"git fetch, git pull, git ls-remote": {
		options: gitTransport + "-f,--force -s,--strategy= -X,--strategy-option=", operands: "repo text...", traits: connects,
	},
	"git clone": {
		options:  gitTransport + "-u=shell -b,--branch= --origin= -c,--config=setting --filter= --reference,--template=read",
		operands: "repo write", traits: connects | recurses,
	},
	"git submodule add":                  {options: "-b,--branch= --name=", operands: "repo write", traits: connects | recurses},
	"git remote add, git remote set-url": {options: "-t= -m=", operands: "text repo"},
}

// runGitCheckout records the files that a checkout overwrites. Without "--" a
// name may as well be a branch, and is then left out.
func runGitCheckout(p *process) {
	paths := slices.DeleteFunc(slices.Clone(p.operands), func(name string) bool { return !strings.HasPrefix(name, ".") })
	if i := slices.Index(p.args, "--"); i >= 0 {
		paths = p.args[i+1:]
	}
	for _, name := range paths {
		p.addPath(name, Write, wholeTree)
	}
}

// gitAlias follows an alias that the command line defines.
func (p *process) gitAlias(name, value string) {
	if !p.spend(cost(p.args)) {
		return
	}
	var args []string
	if len(p.subcommands) > 0 && strings.EqualFold(p.subcommands[0], name) {
		args = p.args[slices.Index(p.args, p.subcommands[0])+1:]
	}
	line, isShell := strings.CutPrefix(value, "!")
	if !isShell {
		line = "git " + value
	}
	p.newShell(line+` "$@"`, slices.Concat([]string{name}, args))
}
