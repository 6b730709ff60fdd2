package acs

import (
	"cmp"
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

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// A shape validates a value and returns its first flaw, or nil. Shapes are built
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
	s := schemaOf(known)
	return func(v Value) *flaw { return s.read(v, func(string, Value) {}) }
}

// A schema is the members of an object, in canonical order.
type schema []memberShape

type memberShape struct {
	name     string
	required bool
	check    shape
}

func schemaOf(known members) (s schema) {
	for name, check := range known {
		name, required := strings.CutSuffix(name, "!")
		s = append(s, memberShape{name, required, check})
	}
	slices.SortFunc(s, func(a, b memberShape) int { return strings.Compare(a.name, b.name) }) // they are ASCII
	return s
}

// read checks an object in one pass, and hands each of its members to found.
func (s schema) read(v Value, found func(name string, member Value)) *flaw {
	if f := anyObject(v); f != nil {
		return f
	}
	missing := ""
	passOver := func() {
		if s[0].required {
			missing = cmp.Or(missing, s[0].name)
		}
		s = s[1:]
	}
	for name, member := range v.Members() {
		for len(s) > 0 && s[0].name < name {
			passOver()
		}
		if len(s) > 0 && s[0].name == name {
			if f := s[0].check(member); f != nil {
				return f.under(name)
			}
			s = s[1:]
		}
		found(name, member)
	}
	for len(s) > 0 {
		passOver()
	}
	if missing != "" {
		return (&flaw{problem: "is required"}).under(missing)
	}
	return nil
}

// mapOf is an object whose members all have one shape.
func mapOf(check shape) shape {
	return all(anyObject, func(v Value) *flaw { return eachMember(v, check) })
}

// eachMember is not a closure, because a loop in one would allocate.
func eachMember(v Value, check shape) *flaw {
	for name, member := range v.Members() {
		if f := check(member); f != nil {
			return f.under(name)
		}
	}
	return nil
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
	return all(kind("an array", Array), func(v Value) *flaw {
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

func kind(what string, kinds ...Kind) shape {
	return mustBe(what, func(v Value) bool { return slices.Contains(kinds, v.Kind()) })
}

func textThat(what string, ok func(string) bool) shape {
	return mustBe(what, func(v Value) bool { return v.Kind() == String && ok(v.sharedText()) })
}

func oneOf(values ...string) shape {
	return textThat(strings.Join(values, " or "), func(s string) bool { return slices.Contains(values, s) })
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
		!strings.ContainsFunc(s, func(r rune) bool { return (r < ' ' || r > '~') && !unicode.IsGraphic(r) })
}

const decimalDigits = "0123456789"

// isVersion reports whether s is three numbers with dots between them.
func isVersion(s string) bool {
	hasEmptyPart := strings.HasPrefix(s, ".") || strings.HasSuffix(s, ".") || strings.Contains(s, "..")
	return strings.Count(s, ".") == 2 && !hasEmptyPart && strings.Trim(s, "."+decimalDigits) == ""
}

var (
	anything    shape = func(Value) *flaw { return nil }
	anyObject         = kind("an object", Object)
	text              = kind("a string", String)
	texts             = listOf(text)
	number            = kind("a number", Number)
	boolean           = kind("true or false", Bool)
	count             = integerFrom(0)
	rpcID             = kind("a string or a number", String, Number)
	uuidText          = textThat("a UUID", func(s string) bool { return len(s) == 36 && uuid.Validate(s) == nil })
	hashText          = textThat("64 lower-case hexadecimal digits", regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString)
	jsonPointer       = textThat("a JSON pointer", func(s string) bool { return jsontext.Pointer(s).IsValid() })
	semver            = all(label, textThat("a version such as "+Version, isVersion))
	label             = textThat(labelRule, isLabel)

	dateTime = textThat("an RFC 3339 time with a zone", func(s string) bool {
		_, ok := parseTime(s)
		return ok
	})
	uri = textThat("an absolute URI", func(s string) bool {
		u, err := url.Parse(s)
		return err == nil && u.IsAbs()
	})
)

// parseTime reads an RFC 3339 time. Unlike time.Parse it takes lower-case
// letters, and no comma, one-digit hour or zone out of range. Unlike the RFC it
// takes no leap second, which a time.Time cannot hold, and bounds the fraction.
func parseTime(s string) (t time.Time, ok bool) {
	const whole, longestFraction = len("2006-01-02T15:04:05"), len(".") + 30
	if len(s) <= whole || s[whole-len(":05")] != ':' {
		return time.Time{}, false
	}
	zone := s[whole:]
	if fraction, ok := strings.CutPrefix(zone, "."); ok {
		zone = strings.TrimLeft(fraction, decimalDigits)
	}
	offset := len(zone) == len("+07:00") && (zone[0] == '+' || zone[0] == '-') && zone[1:3] < "24" && zone[4:] < "60"
	if len(s)-whole-len(zone) > longestFraction || !offset && zone != "Z" && zone != "z" {
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, strings.ToUpper(s))
	return t, err == nil
}
