package store_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func TestObjections(t *testing.T) {
	rules := []auditchain.Rule{
		{ID: "allows", Decision: acs.Allow},
		{ID: "edits", Decision: acs.Modify},
		{ID: "asks", Decision: acs.Ask},
		{ID: "tries", Decision: acs.Deny, Shadow: true},
	}
	for _, c := range []struct {
		decision   acs.Decision
		code, want string
	}{
		{acs.Allow, "approved", ""},
		{acs.Allow, "modify_unsupported", ""}, // Guardian only observes.
		{acs.Modify, "approved", "edits"},
		{acs.Ask, "", "asks"},
		{acs.Deny, "approval_denied", "asks"},
		{acs.Deny, "modify_unsupported", "edits asks"},
	} {
		step := store.Brief{Receipt: &auditchain.Receipt{Decision: c.decision, ReasonCodes: []string{c.code}, Rules: rules}}
		var got []string
		for _, rule := range step.Objections() {
			got = append(got, rule.ID)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.decision, c.code, got, c.want)
		}
	}
}
