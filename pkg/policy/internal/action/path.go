package action

import (
	"path"
	"slices"
	"strings"
)

// anywhere starts a path whose place is unknown.
const anywhere = "?"

// Within reports whether path is dir or lies below it. A path that is not
// resolved is within nothing.
func Within(path, dir string) bool {
	path, dir = resolve(".", path), resolve(".", dir)
	return isResolved(path) && isResolved(dir) && below(path, dir)
}

// below is Within for clean paths.
func below(name, dir string) bool {
	if hasDrive(dir) {
		name, dir = strings.ToLower(name), strings.ToLower(dir)
	}
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

func hasDrive(name string) bool {
	return len(name) >= 3 && isLetter(name[0]) && name[1] == ':' && (name[2] == '/' || name[2] == '\\')
}

func isResolved(name string) bool { return strings.HasPrefix(name, "/") || hasDrive(name) }

// splitRoot cuts name after the part that says where it starts: "/", a drive,
// a home folder or anywhere. The root of a relative name is "".
func splitRoot(name string) (root, rest string) {
	first, rest, _ := strings.Cut(name, "/")
	switch {
	case hasDrive(name):
		return strings.ToUpper(name[:2]) + "/", name[3:]
	case strings.HasPrefix(name, "/"):
		return "/", rest
	case first == home:
		return "~", rest
	case first == anywhere, strings.HasPrefix(first, "~"):
		return first, rest
	}
	return "", name
}

// resolve returns the clean path that name has in dir, which is itself a
// result of resolve.
func resolve(dir, name string) string {
	if unc, ok := strings.CutPrefix(name, `\\`); ok {
		dir, name = anywhere, strings.ReplaceAll(unc, `\`, "/")
	}
	if hasDrive(name) || hasDrive(dir) {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	if rest, ok := strings.CutPrefix(name, origin); ok && (rest == "" || rest[0] == '/') {
		dir, name = ".", "."+rest
	}

	root, rest := splitRoot(name)
	switch {
	case root != "":
	case strings.IndexByte(name, planeByte) == 0:
		root = anywhere // it may well be absolute
	default:
		root, rest = splitRoot(dir)
		if dir == "." {
			rest = name
		} else {
			rest += "/" + strings.TrimPrefix(name, "./")
		}
	}
	if root != anywhere && (!literal(root) || !literal(rest) || mayClimb(rest)) {
		root, rest = anywhere, root+"/"+rest
	}
	return joinRoot(root, rest)
}

// joinRoot cleans rest and puts it under root.
func joinRoot(root, rest string) string {
	switch {
	case root == "/":
		return path.Clean("/" + rest)
	case isResolved(root):
		return root + path.Clean("/" + rest)[1:]
	case root == anywhere:
		return root + strings.TrimSuffix(path.Clean("/"+rest), "/")
	}
	// Nothing says what lies above these roots, so a leading ".." stays.
	rest = path.Clean(strings.TrimLeft(strings.TrimPrefix(rest, "./"), "/"))
	switch lookalike, _ := splitRoot(rest); {
	case root == "" && lookalike != "":
		return "./" + rest
	case root == "":
		return rest
	case rest == ".":
		return root
	}
	return root + "/" + rest
}

// mayClimb reports whether a glob in name could lead higher than cleaning
// shows: ".?" matches ".." in some shells, and "**" may be no folder at all.
func mayClimb(name string) bool {
	if !hasGlob(name) {
		return false
	}
	if _, after, ok := strings.Cut(name, "**"); ok && strings.Contains(after+"/", "/../") {
		return true
	}
	folders, _ := path.Split(name)
	for folder := range strings.SplitSeq(folders, "/") {
		if strings.HasPrefix(folder, ".") && hasGlob(folder) {
			if ok, _ := path.Match(strings.ReplaceAll(folder, "[!", "[^"), ".."); ok {
				return true
			}
		}
	}
	return false
}

var streams = setOf("/dev/null /dev/zero /dev/random /dev/urandom /dev/tty /dev/stdin /dev/stdout /dev/stderr")

// isStream reports whether a clean path names a stream and not a file.
func isStream(name string) bool {
	fd, ok := strings.CutPrefix(name, "/dev/fd/")
	return ok && isNumber(fd) || streams[name]
}

// looksLikePath reports whether a word of unknown meaning is worth reporting
// as a path.
func looksLikePath(word string) bool {
	if root, _ := splitRoot(word); root != "" {
		return !strings.Contains(word, "\n")
	}
	if strings.ContainsAny(word, " \t\n") {
		return false
	}
	ext := path.Ext(word)
	return strings.Contains(word, "/") || strings.HasPrefix(word, ".") || len(ext) > 1 && isLetter(ext[1])
}

// An extent says how much of a folder is touched.
type extent bool

const (
	itself    extent = false
	wholeTree extent = true
)

// locate returns every path that name may have in the shell's present state.
func (sh *shell) locate(name string) []string {
	dirs, rest := sh.cutList(name)
	return sh.appendPaths(sh.appendPaths(nil, sh.state.dirs, name), dirs, rest)
}

// appendPaths adds the paths that name has in dirs.
func (sh *shell) appendPaths(paths, dirs []string, name string) []string {
	if root, _ := splitRoot(name); root == "" && name != "" && slices.Contains(dirs, omitted) {
		sh.markIncomplete()
	}
	for _, dir := range dirs {
		if name == "" || !sh.spend(stepCost+len(dir)+len(name)) {
			break
		}
		p := sh.respell(resolve(dir, name))
		if sh.state.remote && !isStream(p) && !below(p, anywhere) {
			p = joinRoot(anywhere, p)
		}
		if !slices.Contains(paths, p) {
			paths = append(paths, p)
		}
	}
	return paths
}

// addPath records an access to the file called name.
func (sh *shell) addPath(name string, access Access, extent extent) {
	use := sh.tracePath(name, access, extent)
	for _, p := range sh.locate(name) {
		if isStream(p) && access != Delete {
			continue
		}
		if access != Read {
			sh.tree.clean = nil
		}
		sh.addCapability("filesystem." + access)
		sh.recordPath(Path{
			Path:      show(p),
			Access:    access,
			Resolved:  isResolved(p),
			Recursive: bool(extent),
			Use:       use,
			Workspace: sh.inWorkspace(p),
		})
	}
}

// store notes that the call adds content to a file, or replaces the file with
// it, in case the call goes on to run that file.
func (sh *shell) store(name, content string, add bool) {
	paths := sh.locate(name)
	for _, p := range paths {
		old, content := sh.files[p], content
		// The write may not happen, so a file that held a download may still hold it.
		if !add && !fetched(old) {
			if len(paths) > 1 && old != "" && old != content {
				content += "\n" + unknown // it may have gone to another file
			}
			old = ""
		}
		if !isStream(p) && sh.spend(len(old)+len(content)) {
			put(&sh.files, p, old+content)
		}
	}
}

// stored returns what the call itself has put in a file, if anything.
func (sh *shell) stored(name string) (content string, ok bool) {
	for _, p := range sh.locate(name) {
		switch content, ok := sh.files[p]; {
		case ok:
			return content, sh.spend(len(content))
		case p == "/dev/stdin", p == "/dev/fd/0", p == "/proc/self/fd/0":
			return sh.stdin, true
		case p == "/dev/null":
			return "", true
		case isStream(p), below(p, "/proc"):
			return blur(sh.stdin), true
		}
	}
	return "", false
}
