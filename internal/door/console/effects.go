package console

import (
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/auditchain"
)

// maxEffects is how many effects one page shows.
const maxEffects = 10 * timelinePage

// sightings are the effects of a page that stand under none of its calls.
type sightings struct {
	Strays []*auditchain.Receipt // they name the session, but no record of it
	More   bool                  // there are more than the page shows
}

// addEffects puts what sinks have reported under the calls of a timeline.
func (c *console) addEffects(v *visit, t *timeline) error {
	effects, err := c.store.Effects(v.Context(), t.ID, t.From-1, t.Through, maxEffects+1)
	t.More = len(effects) > maxEffects
	for _, effect := range effects[:min(len(effects), maxEffects)] {
		i := slices.IndexFunc(t.Events, func(e event) bool { return e.RequestID != "" && strings.EqualFold(e.RequestID, effect.CallID) })
		if i >= 0 {
			t.Events[i].Effects = append(t.Events[i].Effects, effect)
		} else {
			t.Strays = append(t.Strays, effect)
		}
	}
	return err
}
