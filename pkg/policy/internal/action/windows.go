package action

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

// lazyRegexp compiles expr on first use, since each start of a hook would otherwise pay for it.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// windowsFolders holds the variables that name the same folder on nearly every machine.
var windowsFolders = map[string]string{
	"USERPROFILE": home, "HOMEPATH": home, "HOMEDRIVE": "", "ONEDRIVE": home + "/OneDrive",
	"APPDATA": home + "/AppData/Roaming", "LOCALAPPDATA": home + "/AppData/Local",
	"TEMP": home + "/AppData/Local/Temp", "TMP": home + "/AppData/Local/Temp",
	"SYSTEMDRIVE": "C:", "SYSTEMROOT": "C:/Windows", "WINDIR": "C:/Windows", "COMSPEC": "C:/Windows/System32/cmd.exe",
	"PROGRAMFILES": "C:/Program Files", "PROGRAMFILES(X86)": "C:/Program Files (x86)",
	"PROGRAMDATA": "C:/ProgramData", "ALLUSERSPROFILE": "C:/ProgramData", "PUBLIC": "C:/Users/Public",
}

// windowsVariable returns the value of a variable of the environment, whose name has no case.
func (sh *shell) windowsVariable(name string) string {
	name = strings.ToUpper(name)
	folder, isFolder := windowsFolders[name]
	switch {
	case !isPlainName(name):
		return blur(name)
	case sh.state.assigned(name):
	case isFolder:
		return folder
	case name == "USERNAME" && windowsHome().MatchString(sh.workspace):
		return path.Base(windowsHome().FindString(sh.workspace))
	case name == "CD":
		return sh.pwd()
	}
	return sh.lookup(name)
}

func isPlainName(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' || r == '/' })
}

// namedHole returns a hole for the value of a variable.
func namedHole(name string) string {
	if !isPlainName(name) {
		return blur(name)
	}
	return hole("$" + name)
}

// percentVariable does not match %a%, which is more often two uses of the variable of a loop.
var percentVariable = lazyRegexp(`%%[A-Za-z]\b|%[A-Za-z_][\w()]*(:[^%\s]*)?%|%~dp0`)

// expandPercents replaces each %NAME% in text.
func (sh *shell) expandPercents(text string) string {
	return percentVariable().ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "%%") {
			return match
		}
		value := unknown
		if !strings.ContainsAny(match, ":~") {
			value = sh.windowsVariable(strings.Trim(match, "%"))
		}
		if !sh.spend(len(value)) {
			return unknown
		}
		return value
	})
}

// windowsPath returns a path of Windows as a POSIX shell would be given it. A path on a
// share, \\host\share, becomes /host/share.
func windowsPath(name string) string {
	name = strings.ReplaceAll(name, `\`, "/")
	for _, prefix := range []string{"Microsoft.PowerShell.Core/", "FileSystem::", "//?/"} {
		if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			name = name[len(prefix):]
		}
	}
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		return home + name[1:]
	case len(name) == 2 && name[1] == ':' && isLetter(name[0]):
		return name + "/"
	}
	return name
}

// pathLike matches the arguments in which a backslash parts folders, and escapes nothing.
var pathLike = lazyRegexp(`^(([\w-]*=)?@?([A-Za-z]:\\|~\\|\.\.?\\|[^\x00-\x7f])[^"|\n]*|[\w.*\\@=-]*)$`)

// pathArgument is windowsPath for an argument that may be something else.
func pathArgument(arg string) string {
	if strings.ContainsAny(arg, `\~`) && pathLike().MatchString(arg) {
		return windowsPath(arg)
	}
	return arg
}

// windowsShells get their arguments as they are, since those hold a command line.
var windowsShells = setOf("cmd powershell pwsh forfiles")

func nativeArguments(argv []string) []string {
	if !windowsShells[programName(argv[0])] {
		for i, arg := range argv {
			argv[i] = pathArgument(arg)
		}
	}
	return argv
}

// splitWindowsLine parts a command line into arguments, as programs on Windows do.
func splitWindowsLine(line string) (args []string) {
	var arg strings.Builder
	quoted, started := false, false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && strings.HasPrefix(line[i+1:], `"`) && i+2 < len(line) && (!quoted || line[i+2] != ' '):
			i++
			arg.WriteByte('"')
		case c == '"':
			quoted = !quoted
		case quoted || c != ' ' && c != '\t':
			arg.WriteByte(c)
		default:
			if started {
				args = append(args, arg.String())
			}
			arg.Reset()
			started = false
			continue
		}
		started = true
	}
	if started {
		args = append(args, arg.String())
	}
	return args
}

// launch records that Windows is asked to open name, which is a program, a file or a URL.
func (sh *shell) launch(name string, args []string) {
	if isURL(name) {
		sh.addURL(name, URL{})
		return
	}
	name = windowsPath(name)
	if _, isStored := sh.stored(name); isStored && !strings.Contains(name, "/") {
		name = "./" + name
	}
	sh.exec(nativeArguments(append([]string{name}, args...)), nil)
}

// redirectTo records that a shell of Windows writes text to a file.
func (sh *shell) redirectTo(name, text string, add bool) {
	if !strings.EqualFold(name, "nul") {
		sh.addPath(name, Write, itself)
		sh.store(name, text, add)
	}
}

var (
	// driveMount matches a drive as Git Bash, Cygwin, WSL and file URLs spell it.
	driveMount  = lazyRegexp(`^(?:/mnt|/cygdrive)?/([A-Za-z]):?(?:/|$)`)
	windowsHome = lazyRegexp(`^(?i)[a-z]:/Users/[^/]+`)
)

// onDrive returns a clean path with its drive as Windows spells it.
func onDrive(name string) string {
	if m := driveMount().FindStringSubmatch(name); m != nil {
		return strings.ToUpper(m[1]) + ":/" + name[len(m[0]):]
	}
	return name
}

// respell gives one name to a clean path that Windows knows by several. In the workspace it is
// the name that the root has, whatever the case and the way to the drive.
func (a *analysis) respell(name string) string {
	if hasDrive(a.workspace) {
		name = onDrive(name)
	}
	for _, root := range a.roots {
		dir := onDrive(root)
		if !hasDrive(dir) {
			continue
		}
		full := onDrive(name)
		if user := windowsHome().FindString(dir); user != "" && strings.HasPrefix(name, "~/") {
			full = user + name[1:]
		}
		if len(full) >= len(dir) && strings.EqualFold(full[:len(dir)], dir) && below(full, dir) {
			return root + full[len(dir):]
		}
	}
	return name
}
