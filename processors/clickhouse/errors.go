package clickhouse

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/httpclient"
)

const (
	codeHeader          = "X-ClickHouse-Exception-Code"
	codeSessionNotFound = 372
	longestMessage      = 4 << 10
)

// A serverError is a refusal by the server or, with the code 0, by a proxy before it.
type serverError struct {
	status, code int
	message      string
}

func readError(response *httpclient.Response) *serverError {
	body, _ := io.ReadAll(io.LimitReader(response, longestMessage)) // The status says enough without it.
	e := &serverError{status: response.Status, message: response.Summary(string(body))}
	e.code, _ = strconv.Atoi(response.Header.Get(codeHeader))
	if at := strings.Index(string(body), "Code: "); at >= 0 {
		e.message = strings.Join(strings.Fields(strings.ToValidUTF8(string(body[at:]), "")), " ")
		if e.code == 0 {
			_, _ = fmt.Sscanf(e.message, "Code: %d", &e.code) // Old servers send no header.
		}
	}
	return e
}

func (e *serverError) Error() string { return e.message }

// Fault implements dialect.Classified. It blames no row, because a refused insert may have stored some of its rows.
func (e *serverError) Fault() dialect.Fault {
	transient := []int{
		3, 32, 209, 210, 279, // the network, between servers too
		159, 236, 394, 439, // a timeout, an abort, a cancellation, no free thread
		201, 202, 203, 241, 243, 252, 745, // a quota, too many queries or parts, no memory or disk, overload
		225, 242, 244, 285, 286, 319, 425, 999, // replicas and their keeper
		codeSessionNotFound, 373, 473, // the session, a lock
	}
	if e.code == 0 {
		return dialect.Fault{Transient: e.status >= http.StatusInternalServerError || e.status == http.StatusTooManyRequests}
	}
	return dialect.Fault{Transient: slices.Contains(transient, e.code), Answered: true, Code: e.code}
}
