package admin

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxParams is how many bytes of params end a page of records early.
const maxParams = 8 << 20

func (a *api) sessions(c call) (any, error) {
	filter, err := store.ParseSessionFilter(c.URL.Query())
	if err != nil {
		return nil, badRequest("%v", err)
	}
	limit, err := c.limit()
	if err != nil {
		return nil, err
	}
	found, err := a.Store.Sessions(c.Context(), filter, store.Page{After: c.URL.Query().Get("after"), Limit: limit})
	return List[store.Session]{found.Sessions, found.Next}, err
}

// A record is one element of a session.
type record struct {
	Hash    auditchain.Hash     `json:"receipt_hash"`
	Receipt *auditchain.Receipt `json:"receipt"`
	Params  acs.Value           `json:"params,omitzero"` // as they are retained

	Extension *guardian.Extension `json:"intent_extension,omitzero"`
}

func (a *api) records(c call) (any, error) {
	limit, err := c.limit()
	if err != nil {
		return nil, err
	}
	after, err := strconv.ParseUint(cmp.Or(c.URL.Query().Get("after"), "0"), 10, 62)
	if err != nil {
		return nil, store.ErrCursor
	}
	session, err := a.Store.Session(c.Context(), c.PathValue("id"))
	if session == nil {
		return nil, cmp.Or[error](err, problem{http.StatusNotFound, "there is no such session; see /v1/sessions"})
	}
	var page List[record]
	last, size := min(int64(after)+int64(limit), session.Records), 0
	for row, err := range a.Store.Records(c.Context(), session.ID, int64(after), last, true) {
		if err != nil {
			return nil, err
		}
		params, _ := acs.Parse(row.Payload) // it may have been erased
		page.Items = append(page.Items, record{row.Hash, row.Brief().Receipt, params, guardian.ExtensionIn(row)})
		if size += len(row.Payload); size > maxParams {
			last = row.Seq
			break
		}
	}
	if last < session.Records {
		page.Next = strconv.FormatInt(last, 10)
	}
	return page, nil
}
