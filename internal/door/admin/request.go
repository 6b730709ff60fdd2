package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/yamlfile"
)

const (
	defaultLimit = "100"
	maxLimit     = 1000
	maxBody      = 128 << 10
)

// A request is an HTTP request from the holder of a valid token.
type request struct {
	*http.Request
	token.Holder
	query  url.Values
	page   store.Page // the page of a list that the query asks for
	status int        // of the response; a handler may change it
}

// parseQuery refuses a query of which some part would be ignored. A filter that is
// ignored makes a list look like the answer to another question.
func (r *request) parseQuery(known []string) error {
	r.query = url.Values{}
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		parsed, err := url.ParseQuery(pair)
		if err != nil {
			return report.Invalid("the query parameter %.80q cannot be read; percent-encode it", pair)
		}
		for name, values := range parsed {
			switch {
			case len(known) == 0:
				return report.Invalid("there is no query parameter %.80q; this route takes none", name)
			case !slices.Contains(known, name):
				return report.Invalid("there is no query parameter %.80q; %s", name, yamlfile.Suggest(name, known))
			case r.query.Has(name):
				return report.Invalid("the query parameter %q is repeated; give it once", name)
			}
			r.query[name] = values
		}
	}
	limit, _ := strconv.Atoi(cmp.Or(r.query.Get("limit"), defaultLimit))
	if limit < 1 || limit > maxLimit {
		return report.Invalid("limit must be a number from 1 to %d", maxLimit)
	}
	r.page = store.Page{After: r.query.Get("after"), Limit: limit}
	return nil
}

// readBody decodes the body into v. An empty body leaves v as it is.
func (r *request) readBody(v any) error {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return report.Errorf(http.StatusRequestEntityTooLarge,
			"the body must arrive whole, and have at most %d KiB", maxBody>>10)
	}
	if len(data) == 0 {
		return nil
	}
	if err := decode(data, v); err != nil {
		return report.Invalid("the body does not fit this route: %v", err)
	}
	return nil
}

// decode reads JSON strictly. Its error is for a caller, who knows no Go types.
func decode(data []byte, v any) error {
	err := json.Unmarshal(data, v, json.RejectUnknownMembers(true))
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case wrong.JSONPointer == "":
		return errors.New("it must be a JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("there is no member %.80q; docs/api.md lists them", wrong.JSONPointer[1:])
	case wrong.GoType == reflect.TypeFor[time.Time]():
		return fmt.Errorf("%s must be an RFC 3339 time, such as 2030-01-07T12:00:00Z", wrong.JSONPointer[1:])
	case wrong.Err != nil:
		return fmt.Errorf("%.80s: %w", wrong.JSONPointer[1:], wrong.Err)
	}
	return fmt.Errorf("%.80s has the wrong type; see docs/api.md", wrong.JSONPointer[1:])
}
