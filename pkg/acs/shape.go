package acs

import (
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
)

// A shape checks a value and returns its first flaw, or nil. Shapes are built
// from the functions in this file so that a definition reads like its schema.
type shape func(Value) *flaw

// A flaw names a place and what is wrong there, but never the value.
type flaw struct {
	pointer string
	problem string
}

func (f *flaw) under(name string) *flaw {
	const longest = 80
	f.pointer = fmt.Sprintf("/%.*s%s", longest, escapePointer(name), f.pointer)
	return f
}

func (f *flaw) refuse(code Code, reason, root string) *Error {
	return Errorf(code, reason, "%s%s %s", root, f.pointer, f.problem)
}

// escapePointer escapes one token of a JSON pointer (RFC 6901).
var escapePointer = strings.NewReplacer("~", "~0", "/", "~1").Replace

// members lists the known members of an object. A name that ends in "!" is
// required. Unknown members pass.
type members map[string]shape

func object(known members) shape {
	var required []string
	shapes := make(members, len(known))
	for name, check := range known {
		name, isRequired := strings.CutSuffix(name, "!")
		shapes[name] = check
		if isRequired {
			required = append(required, name)
		}
	}
	slices.Sort(required)

	return all(anyObject, func(v Value) *flaw {
		missing := len(required)
		for name, member := range v.Members() {
			if check := shapes[name]; check != nil {
				if f := check(member); f != nil {
					return f.under(name)
				}
			}
			if slices.Contains(required, name) {
				missing--
			}
		}
		if missing == 0 {
			return nil
		}
		i := slices.IndexFunc(required, func(name string) bool { return v.Get(name).IsZero() })
		return (&flaw{problem: "is required"}).under(required[i])
	})
}

// mapOf is an object whose members all have one shape.
func mapOf(check shape) shape {
	return all(anyObject, func(v Value) *flaw {
		for name, member := range v.Members() {
			if f := check(member); f != nil {
				return f.under(name)
			}
		}
		return nil
	})
}

// onlyNames is an object with no members but these.
func onlyNames(names ...string) shape {
	return func(v Value) *flaw {
		for name := range v.Members() {
			if !slices.Contains(names, name) {
				return (&flaw{problem: "is not one of " + strings.Join(names, ", ")}).under(name)
			}
		}
		return nil
	}
}

func listOf(check shape) shape {
	return all(kind(Array, "an array"), func(v Value) *flaw {
		for i, element := range v.Elements() {
			if f := check(element); f != nil {
				return f.under(strconv.Itoa(i))
			}
		}
		return nil
	})
}

func someOf(check shape) shape {
	return all(listOf(check), mustBe("a non-empty array", func(v Value) bool { return v.text != "[]" }))
}

func all(checks ...shape) shape {
	return func(v Value) *flaw {
		for _, check := range checks {
			if f := check(v); f != nil {
				return f
			}
		}
		return nil
	}
}

func mustBe(what string, ok func(Value) bool) shape {
	return func(v Value) *flaw {
		if !ok(v) {
			return &flaw{problem: "must be " + what}
		}
		return nil
	}
}

func kind(k Kind, what string) shape {
	return mustBe(what, func(v Value) bool { return v.Kind() == k })
}

func textThat(what string, ok func(string) bool) shape {
	return mustBe(what, func(v Value) bool { return v.Kind() == String && ok(unquote(v.text)) })
}

func oneOf(values ...string) shape {
	return textThat(strings.Join(values, " or "), func(s string) bool { return slices.Contains(values, s) })
}

func matching(what, pattern string) shape {
	return textThat(what, regexp.MustCompile(pattern).MatchString)
}

func textOfLength(least, most int) shape {
	return textThat(fmt.Sprintf("a string of %d to %d characters", least, most), func(s string) bool {
		n := utf8.RuneCountInString(s)
		return least <= n && n <= most
	})
}

func integerFrom(least float64) shape {
	return mustBe(fmt.Sprintf("an integer of %v or more", least), func(v Value) bool {
		return v.Kind() == Number && v.Float() >= least && v.Float() == math.Trunc(v.Float())
	})
}

// labelRule is what a session id, a key id or a method name must be.
const labelRule = "1 to 256 bytes of printable text"

func isLabel(s string) bool {
	return s != "" && len(s) <= 256 && utf8.ValidString(s) &&
		!strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) })
}

var (
	anything  shape = func(Value) *flaw { return nil }
	anyObject       = kind(Object, "an object")
	text            = kind(String, "a string")
	texts           = listOf(text)
	number          = kind(Number, "a number")
	boolean         = kind(Bool, "true or false")
	count           = integerFrom(0)
	rpcID           = mustBe("a string or a number", func(v Value) bool { return v.Kind() == String || v.Kind() == Number })
	uuidText        = textThat("a UUID", func(s string) bool { return len(s) == 36 && uuid.Validate(s) == nil })
	hashText        = matching("64 lower-case hexadecimal digits", `^[0-9a-f]{64}$`)
	semver          = all(label, matching("a version such as "+Version, `^\d+\.\d+\.\d+$`))
	label           = textThat(labelRule, isLabel)

	dateTime = textThat("an RFC 3339 time with a zone", func(s string) bool {
		_, ok := parseTime(s)
		return ok
	})
	uri = textThat("an absolute URI", func(s string) bool {
		u, err := url.Parse(s)
		return err == nil && u.IsAbs()
	})
)

var rfc3339 = regexp.MustCompile(`^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d{1,30})?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

// parseTime reads an RFC 3339 time. Unlike time.Parse it takes lower-case
// letters, and no comma, one-digit hour or zone out of range. Unlike the RFC it
// takes no leap second, which a time.Time cannot hold, and bounds the fraction.
func parseTime(s string) (t time.Time, ok bool) {
	if !rfc3339.MatchString(s) {
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, strings.ToUpper(s))
	return t, err == nil
}
