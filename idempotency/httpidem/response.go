package httpidem

import (
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
)

const (
	replayHeader = "Idempotent-Replayed"
	maxStatus    = 999
)

// The first field of a stored response, which says what follows the status.
const (
	formWhole    = "http"      // the number of headers; each one's name, number of values and values; the body
	formTooLarge = "too large" // nothing
)

// response is what is stored of a handler's answer.
type response struct {
	status   int
	header   http.Header // a name without values was removed
	body     string
	tooLarge bool // only the status is known
}

// encode returns at most limit bytes.
func (r response) encode(limit int) string {
	var fields codec.FieldWriter
	if r.tooLarge {
		fields.Text(formTooLarge)
		fields.Int(int64(r.status))
		return fields.String()
	}
	fields.Text(formWhole)
	fields.Int(int64(r.status))
	fields.Int(int64(len(r.header)))
	for _, name := range slices.Sorted(maps.Keys(r.header)) {
		fields.Text(name)
		fields.Int(int64(len(r.header[name])))
		for _, value := range r.header[name] {
			fields.Text(value)
		}
	}
	fields.Text(r.body)
	if len(fields.String()) > limit {
		return response{status: r.status, tooLarge: true}.encode(limit)
	}
	return fields.String()
}

func decodeResponse(answer string) (response, error) {
	fields := codec.NewFieldReader(answer)
	form := fields.Text()
	r := response{status: int(fields.Int()), header: http.Header{}, tooLarge: form == formTooLarge}
	if form == formWhole {
		for range fields.Count() {
			name, values := fields.Text(), make([]string, fields.Count())
			for i := range values {
				values[i] = fields.Text()
			}
			r.header[name] = values
		}
		r.body = fields.Text()
	}
	if fields.Err() != nil || form != formWhole && !r.tooLarge || r.status < http.StatusOK || r.status > maxStatus {
		return response{}, errs.Unreadablef("the stored answer is no HTTP response; does a Store have the same Config.Name?")
	}
	return r, nil
}

// replay sends a stored response. It has written nothing if it returns an error.
func replay(w http.ResponseWriter, answer string) error {
	r, err := decodeResponse(answer)
	if err != nil {
		return err
	}
	if r.tooLarge {
		return problemf(http.StatusGone,
			"The request was processed, with status %d. Its response was too large to keep, and cannot be sent again.", r.status)
	}
	maps.Copy(w.Header(), r.header)
	w.Header().Set(replayHeader, "true")
	w.WriteHeader(r.status)
	if r.body != "" {
		_, _ = io.WriteString(w, r.body) // it fails only if the client has gone
	}
	return nil
}
