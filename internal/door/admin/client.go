package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/report"
)

type (
	// A List is the response of a route that lists.
	List[T any] = report.List[T]
	// An Approval is the response of the routes of one approval.
	Approval = report.Approval
	// A Pin is an item of the list of pins.
	Pin = report.Pin
)

// A Client calls the admin API.
type Client struct {
	URL       string
	Token     string
	Transport http.RoundTripper
}

// Do posts in as JSON to a path under /v1/, or gets the path if in is nil, and
// decodes the answer into out.
func (c *Client) Do(ctx context.Context, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, 2*timeout)
	defer cancel()
	method, body := http.MethodGet, []byte(nil)
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return err
		}
		method = http.MethodPost
	}
	address := strings.TrimSuffix(c.URL, "/") + "/v1/" + path
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.Token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.Transport.RoundTrip(req) // It follows no redirect with the token.
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer := io.LimitReader(resp.Body, 256<<20)
	if resp.StatusCode == http.StatusOK {
		return json.UnmarshalRead(answer, out)
	}
	var refusal errorResponse
	if json.UnmarshalRead(answer, &refusal) != nil || refusal.Error == "" {
		return fmt.Errorf("%s answers %s; check that --admin-url or GUARDIAN_ADMIN_URL names the admin listener",
			c.URL, resp.Status)
	}
	return errors.New(refusal.Error)
}

// All gets every page of a list.
func All[T any](ctx context.Context, c *Client, path string, query url.Values) ([]T, error) {
	var all []T
	for {
		var page List[T]
		if err := c.Do(ctx, path+"?"+query.Encode(), nil, &page); err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
		if page.Next == "" {
			return all, nil
		}
		query.Set("after", page.Next)
	}
}
