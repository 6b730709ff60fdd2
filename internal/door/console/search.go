package console

import (
	"context"
	"net/url"

	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
)

// A searchPage is a filter, and one page of the sessions or steps that it finds.
type searchPage[List any] struct {
	store.SessionFilter
	*url.URL
	Found List
}

// Filtered reports whether the list leaves anything out.
func (s searchPage[List]) Filtered() bool { return s.SessionFilter != store.SessionFilter{} }

// PicksRecords reports whether the filter tells a session's records apart.
func (s searchPage[List]) PicksRecords() bool {
	return s.SessionFilter != store.SessionFilter{Agent: s.Agent, Key: s.Key, State: s.State}
}

// After returns the address of the same search from a cursor on.
func (s searchPage[List]) After(cursor string) string {
	query := s.Query()
	query.Set("after", cursor)
	return s.Path + "?" + query.Encode()
}

// search returns the handler that shows in a template what find finds.
func search[List any](
	template, title string, find func(context.Context, store.SessionFilter, store.Page) (List, error),
) handler {
	return func(r *request) (view, error) {
		filter, err := store.ParseSessionFilter(r.Form)
		if err != nil {
			return view{}, report.Invalid("%v", err)
		}
		found, err := find(r.Context(), filter, store.Page{After: r.FormValue("after"), Limit: pageSize})
		data := searchPage[List]{filter, r.URL, found}
		return view{template: template, Title: title, Section: "sessions", Data: data}, err
	}
}
