package action

import (
	"regexp"
	"slices"
	"strings"
)

// maxRoots is how many roots count. Any further one is outside the workspace.
const maxRoots = 256

// homeOrSystem matches the folders that are never a root, without their final slash.
var homeOrSystem = regexp.MustCompile(`(?i)^(~|` +
	`([a-z]:|(/mnt|/cygdrive)?/[a-z]|/var|/usr|/System/Volumes/Data)?(/(home|Users)(/[^/]+)?)?|` +
	`([a-z]:|(/mnt)?/[a-z])/(Windows(/System32)?|Program Files[^/]*|ProgramData)|` +
	`(/private)?(/etc|/var(/(lib|log|spool|root))?)?|(/usr(/local)?)?(/(s?bin|lib|lib64|share))?|` +
	`/(root|boot|dev|proc|sys|mnt|media|System|Library|Volumes|Applications))$`)

// Roots returns those of the folders that can be part of a workspace, clean and each once.
// They are absolute or start with "~/", and none is a home or a system folder.
func Roots(folders []string) (roots []string) {
	for _, folder := range folders[:min(len(folders), maxRoots)] {
		if len(folder) > maxDirLen {
			continue
		}
		root := resolve(".", sanitise(folder))
		isPlaced := isResolved(root) || strings.HasPrefix(root, "~/") && !below(root, "~/..")
		if isPlaced && !homeOrSystem.MatchString(strings.TrimSuffix(root, "/")) && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	return roots
}

// inWorkspace reports whether a clean path lies in a root. If the agent does not say
// where it works, so does a relative path that does not climb.
func (a *analysis) inWorkspace(name string) bool {
	if start, _ := splitRoot(name); start == "" {
		return !below(name, "..")
	}
	return slices.ContainsFunc(a.roots, func(root string) bool { return below(name, root) })
}

// runGitRevParse takes the top of the repository to be the innermost root around the shell.
func runGitRevParse(p *process) {
	if !slices.Equal(p.args, []string{"rev-parse", "--show-toplevel"}) || len(p.env) > 0 || len(p.state.dirs) != 1 {
		return
	}
	top := ""
	for _, root := range p.roots {
		if below(p.state.dirs[0], root) && len(root) > len(top) {
			top = root
		}
	}
	if top != "" && !p.state.remote && !p.state.assigned("GIT_WORK_TREE") {
		p.printAll(top + "\n")
	}
}
