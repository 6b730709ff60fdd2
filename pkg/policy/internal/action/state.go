package action

import (
	"maps"
	"slices"
	"strings"
)

// Past these bounds a state stops keeping track and says "unknown".
const (
	maxDirs   = 16
	maxDirLen = 4096 // of them all together, since each path is worked out in each
	maxVars   = 64
)

const (
	// params is the variable that holds the positional parameters.
	params = "@"
	// nextElement separates the elements of an array in a variable's value.
	nextElement = "\U0010FF04"
	// noElements is the value of an empty array.
	noElements = "\U0010FF05"
	defaultIFS = " \t\n"
)

// array returns the value of a variable that holds elements.
func array(elements []string) string {
	if len(elements) == 0 {
		return noElements
	}
	return strings.Join(elements, nextElement)
}

// elements is the inverse of array.
func elements(value string) []string {
	if value == noElements {
		return nil
	}
	return strings.Split(value, nextElement)
}

// shellVars have their usual values when a state lacks them. Any other variable that it lacks
// is unknown.
var shellVars = setOf("HOME IFS PWD OLDPWD CDPATH")

// A state is what is known of a shell at one point of a script. It is never
// changed, so branches and subshells share it freely.
type state struct {
	dirs []string // the working directory is one of these
	last []string // and the one before it, which $OLDPWD names
	past []string // earlier working directories, for "cd -" and popd
	vars map[string]variable

	oddAssignments bool // an assignment may not do what it says, as after "declare -n"
	remote         bool // the shell is on another machine or in a container
	exited         bool // the shell cannot get here
}

// omitted takes the place of the folders that did not fit in a list. It resolves like
// anywhere, and its final slash sets it apart from every clean path.
const omitted = anywhere + "/"

// A variable remembers the hole for its value, so that forgetting the
// value does not take time in proportion to its length.
type variable struct {
	value   string
	blurred string
}

// blur returns a variable that may be v or w.
func (v variable) blur(w variable) variable {
	blurred := blur(v.blurred, w.blurred)
	return variable{blurred, blurred}
}

// remoteState is how a shell starts elsewhere.
var remoteState = &state{dirs: []string{anywhere}, remote: true}

// lookup returns the value of a variable.
func (s *state) lookup(name string) string {
	v, ok := s.vars[name]
	switch {
	case ok && v.value != unknown:
		return v.value
	case ok:
	case name == "HOME":
		return home
	case name == "IFS":
		return defaultIFS
	case name == "PWD":
		return s.pwd()
	}
	return hole("$"+name) + secretIn(name)
}

// pwd returns text that names the working directory from any other.
func (s *state) pwd() string {
	if len(s.dirs) > 1 {
		return holePWD
	}
	dir := s.dirs[0]
	switch root, _ := splitRoot(dir); {
	case root == "":
		return strings.TrimSuffix(origin+"/"+dir, "/.")
	case root == "~":
		return home + dir[1:]
	case isResolved(dir):
		return dir
	}
	return holePWD
}

func (s *state) assigned(name string) bool {
	_, ok := s.vars[name]
	return ok
}

// with returns s after an assignment.
func (s *state) with(name, value string) *state {
	if len(s.vars) >= maxVars && !s.assigned(name) && !shellVars[name] {
		return s
	}
	if s.oddAssignments {
		value = blur(value)
	}
	next := *s
	next.vars = make(map[string]variable, len(s.vars)+1)
	maps.Copy(next.vars, s.vars)
	next.vars[name] = variable{value, blur(value)}
	if name == "OLDPWD" && known(value) {
		next.last = bounded([]string{resolve(anywhere, value)})
	}
	return &next
}

// withParams returns s with other positional parameters.
func (s *state) withParams(args []string) *state { return s.with(params, array(args)) }

// withValuesUnknown returns s with the value of every variable unknown.
func (s *state) withValuesUnknown() *state {
	next := *s
	next.vars = make(map[string]variable, len(s.vars))
	for name, v := range s.vars {
		next.vars[name] = v.blur(v)
	}
	return &next
}

// child returns the state in which a new shell starts. Which variables it
// inherits depends on exports and wrappers, so only env is taken as known.
func (s *state) child(env []string) *state {
	next := s.withValuesUnknown()
	next.past, next.oddAssignments = nil, false
	next = next.withEnv(env)
	delete(next.vars, "IFS") // shells do not inherit it
	return next
}

// withEnv returns s after assignments of the form name=value.
func (s *state) withEnv(env []string) *state {
	for _, assignment := range env {
		name, value, _ := strings.Cut(assignment, "=")
		s = s.with(name, value)
	}
	return s
}

// in returns s after a change to one of dirs.
func (s *state) in(dirs []string) *state {
	next := *s
	next.dirs, next.last, next.past = bounded(dirs), s.dirs, union(s.past, s.dirs)
	moved := &next
	if s.assigned("PWD") {
		moved = moved.with("PWD", unknown)
	}
	if s.assigned("OLDPWD") { // which not every change of folder replaces
		moved.last = union(s.last, s.dirs)
		moved = moved.with("OLDPWD", unknown)
	}
	return moved
}

// bounded returns as many of dirs as a state keeps.
func bounded(dirs []string) []string {
	length := 0
	for _, dir := range dirs {
		length += len(dir)
	}
	switch {
	case length == 0:
		return []string{anywhere}
	case length > maxDirLen:
		short := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return len(dir) > maxDirLen/maxDirs })
		return union([]string{omitted}, short)
	case len(dirs) > maxDirs:
		return union(nil, dirs)
	}
	return dirs
}

// join returns what is known when either s or t holds. It returns s itself if
// t adds nothing.
func (s *state) join(t *state) *state {
	switch {
	case s == t, t == nil, t.exited && !s.exited:
		return s
	case s.exited && !t.exited:
		return t
	}
	next := *s
	next.dirs, next.last, next.past = union(s.dirs, t.dirs), union(s.last, t.last), union(s.past, t.past)
	next.vars = joinVars(s.vars, t.vars)
	next.oddAssignments = s.oddAssignments || t.oddAssignments
	if slices.Equal(next.dirs, s.dirs) && slices.Equal(next.last, s.last) && slices.Equal(next.past, s.past) &&
		maps.Equal(next.vars, s.vars) && next.oddAssignments == s.oddAssignments {
		return s
	}
	return &next
}

func joinVars(a, b map[string]variable) map[string]variable {
	if maps.Equal(a, b) {
		return a
	}
	vars := make(map[string]variable, len(a))
	for name, v := range a {
		if w, ok := b[name]; !ok || w != v {
			v = v.blur(w)
		}
		vars[name] = v
	}
	for name, w := range b {
		if _, ok := a[name]; !ok && (w.blurred != unknown && len(a) < maxVars || shellVars[name]) {
			vars[name] = w.blur(w)
		}
	}
	return vars
}

// union returns the folders in a or b, with omitted for those past maxDirs.
func union(a, b []string) []string {
	for _, dir := range b {
		if len(a) >= maxDirs && !slices.Contains(a, dir) {
			dir = omitted
		}
		if !slices.Contains(a, dir) {
			a = append(slices.Clip(a), dir)
		}
	}
	return a
}

// An outcome holds the states after a command, which "&&" and "if" tell apart.
type outcome struct{ ok, failed *state }

func always(s *state) outcome { return outcome{s, s} }

func (o outcome) either() *state { return o.ok.join(o.failed) }

func (o outcome) join(p outcome) outcome {
	return outcome{o.ok.join(p.ok), o.failed.join(p.failed)}
}
