package policy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/policy"
)

func TestTargets(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"": "", " , ": "", "orders": "orders", " Bo@B.example,ann@a.example, bo@b.example": "ann@a.example bo@b.example",
		"HTTPS://A.example.:443/v1?q=1": "https://a.example/v1", "http://a.example:8080/a,b": "http://a.example:8080/a,b",
		"/srv//a/../b@c,d": "/srv/b@c,d", "file:///srv/a": "/srv/a", "./a/b": "a/b",
	} {
		got := policy.Targets(text)
		if strings.Join(got, " ") != want {
			t.Errorf("%q: want %q, got %q", text, want, got)
		}
		// A call's targets have been normalised once already, and an effect's have not.
		if again := policy.Targets(strings.Join(got, ",")); strings.Join(again, " ") != want {
			t.Errorf("%q: a second time gives %q", text, again)
		}
	}
}

func TestMistakesUnderEvidence(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{require_effect: [pay]}`: "require_effects", `{repeatable: ["a["]}`: "not a valid glob", `{aliases: {a: ["b,c"]}}`: "one URL, path or recipient",
	} {
		path := filepath.Join(t.TempDir(), "policy.yaml")
		if err := os.WriteFile(path, []byte("policy: p\ndefault: allow\nevidence: "+text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := policy.Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", text, want, err)
		}
	}
}
