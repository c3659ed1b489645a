package httpidem

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// recorder is a handler's ResponseWriter. It holds the response back, unless the body passes
// the limit: then it sends what it has, and passes the rest through.
type recorder struct {
	client http.ResponseWriter
	limit  int

	header  http.Header // what the handler sees
	outer   http.Header // as the middleware around the Guard had left it
	written http.Header // as it was at WriteHeader
	status  int
	body    bytes.Buffer
	sent    bool
}

func newRecorder(client http.ResponseWriter, limit int) *recorder {
	return &recorder{client: client, limit: limit, header: client.Header().Clone(), outer: client.Header().Clone()}
}

func (r *recorder) Header() http.Header { return r.header }

// WriteHeader drops the informational responses, such as 103.
func (r *recorder) WriteHeader(status int) {
	if status < http.StatusContinue || status > maxStatus {
		panic(fmt.Sprintf("invalid WriteHeader code %d", status)) // as net/http does
	}
	if r.status == 0 && status >= http.StatusOK {
		r.status, r.written = status, r.header.Clone()
	}
}

func (r *recorder) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if !r.sent && r.body.Len()+len(data) <= r.limit {
		return r.body.Write(data)
	}
	r.send()
	// A client that has left must not make the handler fail after its effect.
	_, _ = r.client.Write(data)
	return len(data), nil
}

// Flush sends nothing, but lets a handler run that asks for an [http.Flusher].
func (r *recorder) Flush() { r.WriteHeader(http.StatusOK) }

// SetReadDeadline and SetWriteDeadline are for [http.ResponseController]. An Unwrap method
// would also give the handler the connection.
func (r *recorder) SetReadDeadline(deadline time.Time) error {
	return http.NewResponseController(r.client).SetReadDeadline(deadline)
}

func (r *recorder) SetWriteDeadline(deadline time.Time) error {
	return http.NewResponseController(r.client).SetWriteDeadline(deadline)
}

func (r *recorder) send() {
	if r.sent {
		return
	}
	r.sent = true
	header := r.client.Header()
	clear(header)
	maps.Copy(header, r.written)
	r.client.WriteHeader(r.status)
	if r.body.Len() > 0 {
		_, _ = r.client.Write(r.body.Bytes()) // it fails only if the client has gone
	}
}

// finish sends the response as the handler wrote it, with its cookies and trailers.
func (r *recorder) finish() {
	r.send()
	maps.Copy(r.client.Header(), r.header)
}

// response returns what a repeat should get. Of the headers that is only the handler's own
// changes, since the middleware around the Guard sets its own for each request.
func (r *recorder) response() response {
	changes := http.Header{}
	for _, header := range []http.Header{r.outer, r.written} {
		for name := range header {
			values, kept := r.written[name]
			before, had := r.outer[name]
			if replayable(name) && (kept != had || !slices.Equal(values, before)) {
				changes[name] = values
			}
		}
	}
	return response{status: r.status, header: changes, body: r.body.String(), tooLarge: r.sent}
}

// replayable is false for credentials, and for what describes one transmission.
func replayable(name string) bool {
	switch http.CanonicalHeaderKey(name) {
	case "Set-Cookie", "Date", "Connection", "Keep-Alive", "Trailer", "Transfer-Encoding", "Upgrade":
		return false
	default:
		return !strings.HasPrefix(name, http.TrailerPrefix)
	}
}
