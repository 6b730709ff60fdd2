package action

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/guardian/guardian/pkg/policy/internal/powershell"
)

// A psValue is what is known of a value in PowerShell. A file or a folder is its path, and
// the files that a listing finds are a glob.
type psValue struct {
	texts   []string // the elements of an array, or the values that it may have
	fields  map[string]psValue
	block   *powershell.Node
	isArray bool
	isFiles bool
	piped   bool // it is the input of a command
}

func psText(texts ...string) psValue { return psValue{texts: texts} }

func (v psValue) blur() psValue { return psText(blur(v.texts...)) }

func (v psValue) lines() string { return strings.Join(v.texts, "\n") }

// one returns the text of v, or a hole if it has several.
func (v psValue) one() string {
	if len(v.texts) > 1 {
		return blur(v.texts...)
	}
	return v.lines()
}

// isOff reports whether v surely turns a switch off.
func (v psValue) isOff() bool { return v.one() == "false" || v.one() == "0" }

// with returns the elements of v and then those of w. It may reuse the memory of v.
func (v psValue) with(w psValue) psValue {
	if len(v.texts) == 0 && v.fields == nil && v.block == nil {
		w.texts, w.isArray, w.piped = slices.Clip(w.texts), w.isArray || v.isArray, false
		return w
	}
	v.texts, v.isFiles = append(v.texts, w.texts...), v.isFiles || w.isFiles
	if w.fields != nil {
		v.fields = nil // they differ from one element to the next
	}
	return v
}

// or returns a value that may be v or w.
func (v psValue) or(w psValue) psValue {
	switch {
	case slices.Equal(v.texts, w.texts):
		return v
	case len(v.texts)+len(w.texts) > maxUnroll:
		return psText(blur(slices.Concat(v.texts, w.texts)...))
	}
	v.texts = slices.Clip(v.texts)
	for _, text := range w.texts {
		if !slices.Contains(v.texts, text) {
			v.texts = append(v.texts, text)
		}
	}
	return v
}

// withField returns a hashtable with one more entry, whose text is that of an HTTP header.
func (v psValue) withField(key string, field psValue) psValue {
	v.fields = maps.Clone(v.fields)
	put(&v.fields, key, field)
	v.texts = append(slices.Clip(v.texts), key+": "+field.one())
	return v
}

func (v psValue) mapped(f func(string) string) psValue {
	texts := make([]string, len(v.texts))
	for i, text := range v.texts {
		texts[i] = f(text)
	}
	return psValue{texts: texts, isArray: v.isArray, isFiles: v.isFiles}
}

// combine returns each of left followed by each of right. An empty list counts as empty text.
func (a *analysis) combine(left []string, separator string, right []string) (texts []string) {
	if len(left) == 0 {
		left = []string{""}
	}
	if len(right) == 0 {
		right = []string{""}
	}
	for _, l := range left {
		for _, r := range right {
			if !a.spend(wordCost + len(l) + len(r)) {
				return []string{unknown}
			}
			texts = append(texts, l+separator+r)
		}
	}
	return texts
}

func (ps *psShell) expression(n *powershell.Node) (v psValue) {
	switch n.Kind {
	case powershell.Text:
		return psText(n.Text)
	case powershell.Concat:
		for _, part := range n.Kids {
			v.texts = ps.combine(v.texts, "", ps.eval(part).texts)
		}
	case powershell.Variable, powershell.Splat:
		return ps.variable(n.Text)
	case powershell.Block:
		ps.blocks = append(ps.blocks, n)
		v.block = n
	case powershell.Type:
		return ps.cast(n)
	case powershell.Hash:
		for i := 0; i < len(n.Kids) && ps.spend(wordCost*i); i += 2 {
			v = v.withField(strings.ToLower(ps.eval(n.Kids[i]).one()), ps.eval(n.Kids[i+1]))
		}
	case powershell.Operation:
		v = ps.eval(n.Kids[0])
		for _, op := range n.Kids[1:] {
			v = ps.operate(v, op.Text, ps.eval(op.Kids[0]))
		}
	case powershell.Member:
		return ps.eval(n.Kids[0]).property(strings.ToLower(ps.eval(n.Kids[1]).one()))
	case powershell.Index:
		return ps.eval(n.Kids[0]).element(strings.ToLower(ps.eval(n.Kids[1]).one()))
	case powershell.Method:
		object, name := ps.eval(n.Kids[0]), strings.ToLower(ps.eval(n.Kids[1]).one())
		var args []psValue
		for _, arg := range n.Kids[2:] {
			args = append(args, ps.eval(arg))
		}
		return ps.method(object, name, args)
	}
	return v
}

func (ps *psShell) cast(n *powershell.Node) psValue {
	if len(n.Kids) == 0 {
		return psText("[" + n.Text + "]")
	}
	v := ps.eval(n.Kids[0])
	switch {
	case n.Text == "void":
		return psValue{}
	case strings.HasPrefix(n.Text, "char"), strings.HasPrefix(n.Text, "byte"):
		return v.blur()
	}
	return v
}

func (ps *psShell) operate(left psValue, op string, right psValue) psValue {
	both := psValue{isArray: true}.with(left).with(right)
	switch {
	case op == "+" && left.isArray, op == ",", op == "??":
		return both
	case op == "+":
		return psText(ps.combine(left.texts, "", right.texts)...)
	case op == "-join" && left.isArray && ps.spend(len(left.texts)*len(right.one())):
		return psText(strings.Join(left.texts, right.one()))
	case op == "-f" && len(left.texts) == 1:
		text := left.one()
		for i, arg := range right.texts {
			if place := "{" + strconv.Itoa(i) + "}"; ps.spend(len(text) + len(arg)*strings.Count(text, place)) {
				text = strings.ReplaceAll(text, place, arg)
			}
		}
		return psText(text)
	}
	return both.blur()
}

func (v psValue) property(name string) psValue {
	if field, ok := v.fields[name]; ok {
		return field
	}
	switch name {
	case "fullname", "path", "pspath", "providerpath":
		if v.fields == nil {
			return v
		}
	case "parent", "directory", "directoryname":
		return v.mapped(parentFolder)
	case "name", "basename":
		if v.isFiles {
			return psText(v.mapped(path.Base).texts...)
		}
	case "length", "count":
		return psText(unknown)
	}
	return v.blur()
}

func parentFolder(name string) string {
	dir, base := path.Split(strings.TrimSuffix(windowsPath(name), "/"))
	if dir == "" || base == ".." || !literal(base) {
		return name + "/.."
	}
	return dir
}

func (v psValue) element(key string) psValue {
	if field, ok := v.fields[key]; ok {
		return field
	}
	if v.isFiles {
		return v.mapped(someOf)
	}
	i, err := strconv.Atoi(key)
	switch {
	case !v.isArray:
		return v.blur()
	case err == nil && 0 <= i && i < len(v.texts) && allKnown(v.texts):
		return psText(v.texts[i])
	}
	return psText(v.texts...)
}

// someOf spells some of the files that a glob matches, so that rules do not take them for all
// that is in a folder.
func someOf(glob string) string {
	if strings.HasSuffix(glob, "/**") {
		return glob + "/*(some)"
	}
	if dir, ok := strings.CutSuffix(glob, "/*"); ok {
		return dir + "/*(some)"
	}
	return glob
}
