package policy

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
)

// expressions draws regular expressions over a small alphabet, so that they often match.
func expressions(depth int) *rapid.Generator[string] {
	atom := rapid.SampledFrom([]string{"a", "b", "ab", "é", "A", " ", ".", "[ab]", "[^a]", `\w`, `\n`, `\x{FFFD}`, "^", "$", `\b`, `\B`, `\A`, `\z`, ""})
	if depth == 0 {
		return atom
	}
	return rapid.OneOf(atom, rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{"12", "12", "1|2", "(1)2", "(?:1)*2", "(?:1)+2", "1(?:2)?", "(?:1)*?2", "(?:1){0,2}", "(?i:1)2", "(?m:12)", "(?s:1)2"}).Draw(t, "form")
		return strings.NewReplacer("{0,2}", "{0,2}", "1", expressions(depth-1).Draw(t, "1"), "2", expressions(depth-1).Draw(t, "2")).Replace(form)
	}))
}

func TestPatternsAgreeWithRegexp(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		source := expressions(3).Draw(rt, "pattern")
		s, err := compileScanner(source)
		if err != nil {
			rt.Fatal(err)
		}
		re := regexp.MustCompile(source)
		for _, text := range rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("aabbAé \n\uFFFD")), 0, 12, -1), 10, 10).Draw(rt, "texts") {
			var want []secret.Span
			for _, match := range re.FindAllStringIndex(text, -1) {
				if match[1] > match[0] {
					want = append(want, secret.Span{Start: match[0], End: match[1]})
				}
			}
			if got := s.find(t.Context(), text); !slices.Equal(got, want) {
				rt.Errorf("%q in %q: got %v, want %v", source, text, got, want)
			}
			for _, text := range []string{text, strings.Repeat("-", clockInterval) + text} {
				if s.match(t.Context(), text) != re.MatchString(text) {
					rt.Errorf("%q and regexp differ on %q", source, text)
				}
			}
		}
	})
}

func TestPatternsInAnyCaseAgreeWithRegexp(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		literal := rapid.StringOfN(rapid.RuneFrom([]rune("abZks@`[{é")), 1, 12, -1).Draw(rt, "literal")
		text := strings.Map(func(r rune) rune {
			for range rapid.IntRange(0, 2).Draw(rt, "folds") {
				r = unicode.SimpleFold(r)
			}
			return r
		}, literal)
		p, err := compilePattern("(?i)" + regexp.QuoteMeta(literal))
		if err != nil || !p.match(t.Context(), text) || !p.match(t.Context(), "x"+text+"y") {
			rt.Errorf("%q does not match %q: %v", literal, text, err)
		}
	})
}

func TestPayloadMembersAreThoseOfTheSchemas(t *testing.T) {
	t.Parallel()
	for _, hook := range acs.Hooks() {
		if hook == acs.MCP {
			continue
		}
		name := strings.ToLower(regexp.MustCompile(`[A-Z]`).ReplaceAllString(string(hook), "-$0"))
		data, err := os.ReadFile(acstest.Shared(t, "acs", "schema", "hooks", name+".json"))
		if err != nil {
			t.Fatal(err)
		}
		schema, _ := acs.Parse(data)
		want := slices.Sorted(maps.Keys(maps.Collect(schema.Get("properties").Members())))
		got := slices.DeleteFunc(membersOf([]acs.Hook{hook}), func(member string) bool {
			return slices.Contains(atTools, hook) && slices.Contains(membersOf([]acs.Hook{acs.MCP}), member)
		})
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", hook, got, want)
		}
	}
}

func TestDecodeAgreesWithTheLibrary(t *testing.T) {
	t.Parallel()
	var values func(depth int) *rapid.Generator[any]
	values = func(depth int) *rapid.Generator[any] {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("a\"\\,:]}\né")), 0, 4, -1)
		scalar := rapid.OneOf(text.AsAny(), rapid.SampledFrom([]any{nil, true, false, int64(0), int64(-12), 1.5, 1e300}))
		if depth == 0 {
			return scalar
		}
		return rapid.OneOf(scalar, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(text, values(depth-1), 0, 3).AsAny())
	}
	rapid.Check(t, func(rt *rapid.T) {
		want := values(3).Draw(rt, "value")
		text, _ := acs.Marshal(want)
		if got, err := decode[string](text, new(maxMemory)); err != nil || !reflect.DeepEqual(got, want) {
			rt.Errorf("%s became %#v, %v", text, got, err)
		}
	})
}
