package console

import (
	"net/url"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

const searchPage = 50

// A search is the form above a list of sessions or of steps.
type search struct {
	store.SessionFilter
	Path string // of the list
}

// Filtered reports whether the list leaves anything out.
func (s search) Filtered() bool { return s.SessionFilter != store.SessionFilter{} }

// PicksRecords reports whether the filter tells a session's records apart.
func (s search) PicksRecords() bool {
	return s.SessionFilter != store.SessionFilter{Agent: s.Agent, Key: s.Key, State: s.State}
}

// Decisions returns those that the form offers.
func (search) Decisions() []acs.Decision { return decisions }

// Local spells a time as a field of the type datetime-local takes it.
func (search) Local(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05")
}

// stepsURL returns the list of the steps since a time that have some names and values.
func stepsURL(since time.Time, pairs ...string) string {
	query := url.Values{"since": {since.UTC().Format(time.RFC3339)}}
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	return "/steps?" + query.Encode()
}

func (c *console) sessions(v *visit) (view, error) {
	filter, err := store.ParseSessionFilter(v.Form)
	if err != nil {
		return view{}, invalid("%v", err)
	}
	after := v.FormValue("after")
	list, err := c.store.Sessions(v.Context(), filter, store.Page{After: after, Limit: searchPage})
	list.Next = v.continued(list.Next)
	return view{template: "sessions", Title: "Sessions", Section: "sessions", Data: struct {
		store.SessionList
		Search search
		Later  bool
		Tail   int
	}{list, search{filter, "/sessions"}, after != "", store.SessionTail}}, err
}

func (c *console) steps(v *visit) (view, error) {
	filter, err := store.ParseSessionFilter(v.Form)
	if err != nil {
		return view{}, invalid("%v", err)
	}
	after := v.FormValue("after")
	list, err := c.store.Steps(v.Context(), filter, store.Page{After: after, Limit: searchPage})
	list.Next = v.continued(list.Next)
	return view{template: "steps", Title: "Steps", Section: "sessions", Data: struct {
		store.StepList
		Search search
		Later  bool
	}{list, search{filter, "/steps"}, after != ""}}, err
}
