package admin

import (
	"cmp"
	"strconv"

	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxParams is how many bytes of params end a page of records early.
const maxParams = 8 << 20

func list[T any](read report.Lister[T]) handler {
	return func(r *request) (any, error) {
		query := report.Query{Page: r.page, State: r.query.Get("state"), Session: r.query.Get("session_id")}
		return read(r.Context(), query)
	}
}

func (a *api) approval(r *request) (any, error) { return a.Approval(r.Context(), r.PathValue("id")) }

func (a *api) sessions(r *request) (any, error) {
	filter, err := store.ParseSessionFilter(r.query)
	if err != nil {
		return nil, report.Invalid("%v", err)
	}
	found, err := a.Store.Browser.Sessions(r.Context(), filter, r.page)
	return List[store.Session]{Items: found.Sessions, Next: found.Next}, err
}

// A record is one element of a session.
type record struct {
	Hash      auditchain.Hash     `json:"receipt_hash"`
	Receipt   *auditchain.Receipt `json:"receipt"`
	Params    acs.Value           `json:"params,omitzero"` // as they are retained
	Extension *operator.Extension `json:"intent_extension,omitzero"`
}

func (a *api) records(r *request) (any, error) {
	after, err := strconv.ParseUint(cmp.Or(r.page.After, "0"), 10, 62)
	if err != nil {
		return nil, store.ErrCursor
	}
	session, err := a.Store.Browser.Session(r.Context(), r.PathValue("id"))
	if session == nil {
		return nil, cmp.Or(err, report.NotFound("there is no such session; see /v1/sessions"))
	}
	var page List[record]
	last, size := min(int64(after)+int64(r.page.Limit), session.Records), 0
	for row, err := range a.Store.Browser.Records(r.Context(), session.ID, int64(after), last, true) {
		if err != nil {
			return nil, err
		}
		params, _ := acs.Parse(row.Payload) // It may have been erased.
		page.Items = append(page.Items, record{row.Hash, row.Brief().Receipt, params, operator.ExtensionIn(row)})
		size += len(row.Payload)
		if size > maxParams {
			last = row.Seq
			break
		}
	}
	if last < session.Records {
		page.Next = strconv.FormatInt(last, 10)
	}
	return page, nil
}
