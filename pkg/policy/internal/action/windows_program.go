package action

import (
	"cmp"
	"slices"
	"strings"
)

// switchAt returns the index of the first of args that is one of the switches, or -1.
func switchAt(args []string, names ...string) int {
	return slices.IndexFunc(args, func(arg string) bool {
		return strings.IndexAny(arg, "/-") == 0 && slices.Contains(names, strings.ToLower(strings.TrimLeft(arg, "/-")))
	})
}

// runRobocopy stands for robocopy and xcopy.
func runRobocopy(p *process) {
	has := func(names ...string) bool { return switchAt(p.args, names...) >= 0 }
	folders := slices.DeleteFunc(slices.Clone(p.args), func(arg string) bool {
		return strings.HasPrefix(arg, "/") && strings.Count(strings.TrimLeft(before(arg, ":"), "/"), "/") == 0
	})
	if len(folders) < 2 || has("l") { // which only lists
		return
	}
	source, target := windowsPath(folders[0]), windowsPath(folders[1])
	p.input(source, wholeTree)
	p.outputTo(target, wholeTree)
	if has("mir", "purge") {
		p.addPath(target, Delete, wholeTree)
	}
	if has("mov", "move") {
		p.addPath(source, Delete, wholeTree)
	}
}

func runForfiles(p *process) {
	value := func(name string) string {
		if i := switchAt(p.args, name); i >= 0 && i+1 < len(p.args) {
			return p.args[i+1]
		}
		return ""
	}
	files := windowsPath(cmp.Or(value("p"), ".")) + "/"
	if switchAt(p.args, "s") >= 0 {
		files += "**/"
	}
	files += strings.Replace(cmp.Or(value("m"), "*"), "*.*", "*", 1)
	if value("d") != "" {
		files = someOf(files)
	}
	line := value("c")
	if p.spend(len(files) * strings.Count(line, "@")) {
		files = `"` + files + `"`
		sub := p.host()
		sub.cmd(strings.NewReplacer("@path", files, "@file", files, "@PATH", files, "@FILE", files).Replace(line))
	}
}

// runWindowsDownload stands for certutil and bitsadmin, which save a URL in the file after it.
func runWindowsDownload(p *process) {
	i := slices.IndexFunc(p.args, isURL)
	if i < 0 {
		return
	}
	p.addURL(p.args[i], URL{})
	name := p.args[i][strings.LastIndexByte(p.args[i], '/')+1:]
	if i+1 < len(p.args) {
		name = windowsPath(p.args[i+1])
	}
	p.save(name)
}

// runScriptHost stands for the programs that run the script or the installer that they are
// given, even by its URL.
func runScriptHost(p *process) {
	for _, arg := range p.args {
		lower := strings.ToLower(arg)
		if i := max(strings.Index(lower, "http://"), strings.Index(lower, "https://")); i >= 0 {
			p.addURL(lower[i:], URL{})
			if !strings.Contains(strings.ToLower(p.args[0]), "fileprotocolhandler") { // it opens the browser
				p.markOpaque(download)
			}
		} else if content, ok := p.stored(windowsPath(arg)); ok && fetched(content) {
			p.markOpaque(content)
		} else if strings.HasPrefix(lower, "javascript:") || strings.HasPrefix(lower, "vbscript:") {
			p.markIncomplete()
		}
	}
}
