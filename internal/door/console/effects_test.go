//go:build unix

package console_test

import (
	"net/http"
	"testing"

	"github.com/guardian/guardian/internal/effect"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/storetest"
)

func TestEffectsInTheTimeline(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := start(t, at)
		agent := s.Open()
		mail := agent.Call("mail.send", `{"to": "bo@shop.example"}`)
		for _, e := range []effect.Effect{
			{ID: "one", RequestID: mail.RequestID, Operation: "mail.send", Target: "bo@shop.example"},
			{ID: "two", RequestID: mail.RequestID, Operation: "mail.send", Target: "cy@evil.example"},
			{ID: "three", SessionID: agent.ID, RequestID: "none", Operation: "wipe"},
		} {
			if _, _, err := s.RecordEffect(t.Context(), "gateway", e); err != nil {
				t.Fatal(err)
			}
		}
		s.approver().get(timelineOf(agent)).want(http.StatusOK,
			"Effect mail.send on bo@shop.example seen by gateway as one",
			"Violation target_changed", "Effects of no known call Effect wipe", "Violation effect_without_decision")
	})
}
