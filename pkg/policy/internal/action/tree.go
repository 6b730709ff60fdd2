package action

import (
	"path"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// A workTree is what is known of git's working trees at one point of a call.
type workTree struct {
	// clean holds the kinds of file in which the agent's repository has no work to lose, as its
	// host saw just before the call. Whatever may change a file empties it.
	clean []string
	// otherCommit is true once another commit may be checked out, which may ignore other files.
	otherCommit bool

	defaultBranch string
	aliases       map[string]string // those that the call has configured
}

// actOnTree is [process.act], and forgets that the tree is clean if the process may add work to it.
func (p *process) actOnTree() {
	before := p.tree.clean
	keeps := p.is(keepsTree) && (!p.is(launches) || p.has("-c")) || p.name == "git" && p.has("--hard")
	if !keeps || p.redirectsGit() {
		p.tree.clean, before = nil, nil
	}
	p.act()
	if p.report.Opaque {
		p.tree.clean = nil
	} else if p.name == "git" && !p.hasRole(asShell, asWrite) {
		p.tree.clean = before // what it writes comes from a commit
		p.tree.otherCommit = p.tree.otherCommit || p.mayChangeCommit()
	}
}

func (p *process) mayChangeCommit() bool {
	if len(p.subcommands) == 0 || p.subcommands[0] == "pull" {
		return true
	}
	return setOf("checkout switch reset restore")[p.subcommands[0]] && !p.usesHead()
}

// usesHead reports whether a command of git surely takes its files from the current commit.
func (p *process) usesHead() bool {
	named := p.operands[:len(p.operands)-len(p.afterDashes())]
	if len(p.subcommands) > 0 && p.subcommands[0] == "restore" {
		named = p.values("-s")
	}
	return len(named) == 0 || named[0] == "HEAD" || named[0] == "@" || named[0] == "."
}

// redirectsGit reports whether settings may point git at another repository, or change what it does.
func (p *process) redirectsGit() bool {
	vars := p.state.withEnv(p.env)
	return p.name == "git" && (p.hasRole(asSetting, asCode) || p.has("--git-dir") || p.has("--work-tree")) ||
		slices.ContainsFunc([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}, vars.assigned)
}

// isClean reports whether the repository in which git would run has no work in files of some kinds.
func (in invocation) isClean(kinds ...string) bool {
	if in.redirectsGit() || in.state.remote {
		return false
	}
	sh := in.shell
	for _, dir := range in.values("-C") {
		sh.state = sh.state.in(sh.locate(dir))
	}
	if len(sh.state.dirs) != 1 {
		return false
	}
	if sh.state.lookup(clonedVariable+sh.state.dirs[0]) == "yes" {
		return true
	}
	// A loop or a function may come here again, after what follows has changed the tree.
	return sh.state.dirs[0] == in.workspace && !in.catches && !in.incomplete &&
		!slices.ContainsFunc(kinds, func(kind string) bool { return !slices.Contains(in.tree.clean, kind) })
}

// hasNoChanges reports whether overwriting the tracked files would lose nothing. Another commit
// may have files where untracked ones are now.
func hasNoChanges(in invocation) bool {
	return in.isClean(acs.GitTracked) && (in.usesHead() || in.isClean(acs.GitUntracked))
}

// hasNothingToClean reports whether git clean would find nothing to delete.
func hasNothingToClean(in invocation) bool {
	ignoredToo := slices.Contains(in.flags, "-x") || slices.Contains(in.flags, "-X") || in.has("-e")
	return in.isClean(acs.GitUntracked) && (!ignoredToo && !in.tree.otherCommit || in.isClean(acs.GitIgnored))
}

// clonedVariable starts the name of a variable that marks a folder as a new clone, which holds
// nobody's work. No script can spell it, and like any variable it is unknown where branches meet.
const clonedVariable = "cloned into "

// afterClone returns the states after git clone, which fails if the folder holds anything.
func (p *process) afterClone(start *state) outcome {
	if len(p.operands) == 0 || !allKnown(p.operands) {
		return always(start)
	}
	dir := strings.TrimSuffix(path.Base(strings.ReplaceAll(p.operands[0], ":", "/")), ".git")
	if len(p.operands) > 1 {
		dir = p.operands[1]
	}
	dirs := p.locate(dir)
	if len(dirs) != 1 || !p.spend(wordCost*len(start.vars)) {
		return always(start)
	}
	return outcome{ok: start.with(clonedVariable+dirs[0], "yes"), failed: start}
}
