package action

import (
	"path"
	"slices"
	"strings"
)

// afterDashes returns the operands that follow "--".
func (p *process) afterDashes() []string {
	if i := slices.Index(p.args, "--"); i >= 0 {
		return p.operands[max(0, len(p.operands)-len(p.args[i+1:])):]
	}
	return nil
}

// pathspecs returns the operands of a command of git that surely name files.
func (p *process) pathspecs() []string {
	switch {
	case !slices.Contains(p.subcommands, "checkout") && !slices.Contains(p.subcommands, "co"):
		return p.operands
	case slices.Contains(p.args, "--"):
		return p.afterDashes()
	case len(p.operands) > 0 && mayBeRevision(p.operands[0]):
		return p.operands[1:]
	}
	return p.operands
}

// mayBeRevision reports whether word may name a branch or a commit.
func mayBeRevision(word string) bool {
	root, _ := splitRoot(word)
	isPath := strings.HasPrefix(word, ".") || strings.HasSuffix(word, "/") || strings.HasSuffix(word, "/.") ||
		sourceFolders[before(word, "/")]
	isMagic := word == ":/" || strings.HasPrefix(word, ":") && !strings.HasPrefix(word, ":/")
	return !known(word) || root == "" && !isPath && !isMagic && !hasGlob(word)
}

// runGitCheckout records the files that a checkout overwrites.
func runGitCheckout(p *process) {
	for _, name := range p.pathspecs() {
		p.addPath(name, Write, wholeTree)
	}
}

// fewFiles is how many files a command can name and still have chosen each.
const fewFiles = 10

// namesManyFiles reports whether a command of git reaches beyond a few named files and build output.
func namesManyFiles(in invocation) bool {
	names := in.pathspecs()
	if len(names) == 0 {
		return in.is(fromHere) || in.has("--pathspec-from-file")
	}
	return len(names) > fewFiles || slices.ContainsFunc(names, func(name string) bool {
		return !isFileName(name) && !isBuildOutput(name)
	})
}

// Only the disk knows a file from a folder, so these go by what things are usually called.
var (
	dotFolders = setOf(`.github .gitlab .circleci .vscode .idea .claude .cursor .config .husky .devcontainer
		.storybook`)
	plainFiles = setOf("gradlew mvnw configure artisan")
	// sourceFolders are not how the names of branches start.
	sourceFolders = setOf("src lib pkg cmd internal packages")
	// scriptFolders hold files that have no extension.
	scriptFolders = setOf("bin script scripts hooks .husky")
	buildFolders  = setOf(`build dist out target node_modules coverage __pycache__ .next .nuxt .turbo .cache .venv venv
		.pytest_cache .mypy_cache .tox .gradle obj tmp`)
)

func isFileName(name string) bool {
	base := path.Base(name)
	ext := path.Ext(base)
	switch {
	case !known(name), strings.ContainsAny(name, "*?"), strings.HasSuffix(name, "/"), !literal(base):
		return false
	case strings.HasPrefix(name, ":") && (!strings.HasPrefix(name, ":/") || base == ":"):
		return false // magic, such as all but one file
	case ext != "":
		return len(ext) > 1 && ext != ".d" && !dotFolders[base]
	}
	return strings.HasSuffix(base, "file") || base == strings.ToUpper(base) || plainFiles[base] ||
		scriptFolders[path.Base(path.Dir(name))]
}

func isBuildOutput(name string) bool {
	return known(name) && !strings.HasPrefix(name, ":") && buildFolders[path.Base(strings.TrimSuffix(name, "/*"))]
}

// namesDefaultBranch reports whether a push names the branch that others build on.
func namesDefaultBranch(in invocation) bool {
	var branches []string
	for i, refspec := range in.operands {
		if i > 0 || in.has("--repo") {
			branches = append(branches, refspec[strings.LastIndexByte(refspec, ':')+1:])
		}
	}
	for _, lease := range in.values("--force-with-lease") {
		branches = append(branches, before(lease, ":"))
	}
	return in.has("--all") || slices.ContainsFunc(branches, func(branch string) bool {
		branch = strings.TrimPrefix(strings.TrimPrefix(branch, "refs/"), "heads/")
		return setOf("main master trunk *")[branch] || branch != "" && branch == in.tree.defaultBranch
	})
}

// runGitRenamed follows git under another name, as in git-reset and hub.
func runGitRenamed(p *process) {
	argv := []string{"git"}
	if subcommand, ok := strings.CutPrefix(p.name, "git-"); ok {
		argv = append(argv, subcommand)
	}
	p.start(append(argv, p.args...))
}

// runGitConfig notes an alias, in case the call goes on to use it.
func runGitConfig(p *process) {
	if n := len(p.operands); n >= 2 && strings.HasPrefix(strings.ToLower(p.operands[n-2]), "alias.") {
		put(&p.tree.aliases, strings.ToLower(p.operands[n-2][len("alias."):]), p.operands[n-1])
	}
}

// runGitAlias follows such an alias, but not inside itself.
func runGitAlias(p *process) {
	if len(p.subcommands) == 0 {
		return
	}
	name := strings.ToLower(p.subcommands[0])
	if value, ok := p.tree.aliases[name]; ok {
		delete(p.tree.aliases, name)
		p.gitAlias(name, value)
		p.tree.aliases[name] = value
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
