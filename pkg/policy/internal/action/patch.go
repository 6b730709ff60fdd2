package action

import "strings"

// patchHeaders maps the lines of an apply_patch text that name a file to what
// they do with it.
var patchHeaders = map[string]Access{
	"*** Add File":    Write,
	"*** Update File": Write,
	"*** Delete File": Delete,
	"*** Move to":     Write,
}

func isPatch(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "*** Begin Patch")
}

// patch records the files that an apply_patch text changes.
func (sh *shell) patch(text string) {
	if !known(text) {
		sh.addPath(unknown, Write, itself)
	}
	updated := ""
	for line := range strings.Lines(text) {
		// The tool trims a line before it looks for a header.
		header, name, _ := strings.Cut(strings.TrimSpace(line), ":")
		access, ok := patchHeaders[header]
		if !ok {
			continue
		}
		name = sh.toolPath(strings.TrimSpace(name))
		sh.addPath(name, access, itself)
		switch header {
		case "*** Update File":
			updated = name
		case "*** Move to":
			sh.addPath(updated, Read, itself)
			sh.addPath(updated, Delete, itself)
		}
	}
}

func runApplyPatch(p *process) {
	if len(p.args) == 0 {
		p.patch(p.stdin)
	}
	for _, arg := range p.args {
		p.patch(arg)
	}
}
