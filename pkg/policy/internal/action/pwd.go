package action

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// $PWD and $OLDPWD may be unknown only in that the shell has several possible folders.
// Their holes then end in a rune that numbers the list of those. So the list is still
// known after the text has been saved, and the shell has moved on.
const (
	firstList = 0x10FE00
	maxLists  = 64
)

var holePWD, holeOLDPWD = hole("$PWD"), hole("$OLDPWD")

func numbersList(r rune) bool { return firstList <= r && r < firstList+maxLists }

// lookup returns the value of a variable.
func (sh *shell) lookup(name string) string {
	value := sh.state.lookup(name)
	switch {
	case hasDrive(sh.workspace) && windowsFolders[name] != "" && !sh.state.assigned(name):
		return windowsFolders[name]
	case name == "PWD" && value == holePWD:
		return value + sh.numberList(sh.state.dirs)
	case name == "OLDPWD" && value == holeOLDPWD && len(sh.state.last) > 0:
		return value + sh.numberList(sh.state.last)
	}
	return value
}

// pwd returns what the builtin prints.
func (sh *shell) pwd() string {
	if dir := sh.state.pwd(); known(dir) {
		return dir
	}
	return holePWD + sh.numberList(sh.state.dirs)
}

// numberList returns the rune that stands for dirs at the end of a hole.
func (a *analysis) numberList(dirs []string) string {
	for _, dir := range dirs {
		a.spend(stepCost + len(dir))
	}
	i := slices.IndexFunc(a.lists, func(list []string) bool { return slices.Equal(list, dirs) })
	switch {
	case i >= 0:
	case len(a.lists) == maxLists:
		a.markIncomplete()
		return ""
	default:
		i, a.lists = len(a.lists), append(a.lists, dirs)
	}
	return string(rune(firstList + i))
}

// cutList returns the folders that the start of name stands for, if it is such a hole,
// and the rest as a relative path.
func (a *analysis) cutList(name string) (dirs []string, rest string) {
	first, rest, _ := strings.Cut(strings.TrimLeft(name, "/"), "/")
	r, size := utf8.DecodeLastRuneInString(first)
	variable := first[:len(first)-size]
	if r < firstList || int(r-firstList) >= len(a.lists) || variable != holePWD && variable != holeOLDPWD {
		return nil, ""
	}
	return a.lists[r-firstList], "./" + rest
}
