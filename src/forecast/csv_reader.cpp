#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "forecast/readers.hpp"

namespace berth::forecast {
namespace {

using Cells = std::vector<std::string>;

bool is_line_end(int character) {
  return character == '\n' || character == '\r' || character == TextStream::end;
}

void take_line_end(TextStream& stream) {
  if (stream.get() == '\r' && stream.peek() == '\n') stream.get();
}

/// Reads up to the closing quote. Two quotes in a row stand for one.
bool read_quoted(TextStream& stream, std::string& cell) {
  for (int next = stream.get(); next != TextStream::end && cell.size() <= max_row_bytes; next = stream.get()) {
    if (next == '"' && stream.peek() != '"') return true;
    cell += static_cast<char>(next == '"' ? stream.get() : next);
  }
  return false;
}

/// Keeps the strings of the last row and empties them, since allocation would take most of the time.
Result<> read_row(TextStream& stream, char separator, Cells& cells) {
  for (std::string& cell : cells) cell.clear();
  std::size_t bytes = 0;
  for (std::size_t index = 0;; ++index) {
    std::string& cell = index < cells.size() ? cells[index] : cells.emplace_back();
    while (stream.peek() == ' ') stream.get();
    if (stream.peek() == '"') {
      stream.get();
      if (!read_quoted(stream, cell)) return fail("a quote is opened and not closed");
    }
    while (stream.peek() != separator && !is_line_end(stream.peek()) && cell.size() <= max_row_bytes)
      cell += static_cast<char>(stream.get());
    bytes += cell.size() + 1;
    if (bytes > max_row_bytes) return fail(formatted("is longer than {} MiB", max_row_bytes >> 20U));
    if (stream.peek() != separator) break;
    stream.get();
  }
  take_line_end(stream);
  return {};
}

std::size_t filled_width(const Cells& cells) {
  std::size_t width = cells.size();
  while (width > 0 && trim_cell(cells[width - 1]).empty()) --width;
  return width;
}

struct Header {
  std::int64_t row = 0;
  char separator = ',';
  std::size_t width = 0;
  /// By Column.
  std::array<std::optional<std::size_t>, 3> positions;
  std::string_view twice;

  [[nodiscard]] auto found() const { return 3 - std::ranges::count(positions, std::optional<std::size_t>()); }
};

Header as_header(const Cells& cells, char separator) {
  Header header{.separator = separator, .width = filled_width(cells)};
  for (std::size_t position = 0; position < cells.size(); ++position) {
    const auto column = column_of(cells[position]);
    if (!column) continue;
    const auto index = static_cast<std::size_t>(*column);
    if (std::exchange(header.positions[index], position)) header.twice = column_names[index];
  }
  return header;
}

/// A line end belongs to a cell whose quote opens after a separator, or at the start of the line.
std::string read_header_line(TextStream& stream) {
  std::string line;
  bool is_quoted = false;
  while (stream.peek() != TextStream::end && (is_quoted || !is_line_end(stream.peek())) &&
         line.size() <= max_row_bytes) {
    const auto next = static_cast<char>(stream.get());
    if (next == '"') is_quoted = !is_quoted && (line.empty() || std::string_view(",;\t|\"").contains(line.back()));
    line += next;
  }
  take_line_end(stream);
  return line;
}

/// The first row that names the three columns, with whichever separator makes it so.
Result<Header> find_header(TextStream& stream) {
  Header best;
  for (std::int64_t row = 1; row <= max_title_rows + 1 && stream.peek() != TextStream::end; ++row) {
    const std::string line = read_header_line(stream);
    for (const char separator : {',', ';', '\t', '|'}) {
      TextStream piece([rest = std::string_view(line)]() mutable { return std::exchange(rest, {}); });
      Cells cells;
      if (!read_row(piece, separator, cells)) continue;
      Header header = as_header(cells, separator);
      header.row = row;
      if (header.found() == 3 && !header.twice.empty())
        return fail(formatted("row {}: two columns are named {}", row, header.twice));
      if (header.found() == 3) return header;
      if (header.found() > best.found()) best = header;
    }
  }
  if (best.found() == 0)
    return fail("row 1: there is no header with the columns queued_at, duration_seconds and label");
  std::vector<std::string> missing;
  for (std::size_t index = 0; index < column_names.size(); ++index) {
    if (!best.positions[index]) missing.emplace_back(column_names[index]);
  }
  return fail(formatted("row {}: the header has no column {}", best.row, join(missing, " or ")));
}

/// Comments, a sum below the table, and the header again where files were joined.
bool is_no_job(const Cells& cells, const Header& header) {
  if (filled_width(cells) == 0 || as_header(cells, header.separator).found() == 3) return true;
  const std::string first = lowercase(trim(trim_cell(cells.front()), ":"));
  const bool is_aside = is_remark(first) || first == "total" || first == "grand total" || first == "sum";
  return is_aside && !parse_stamp(trim_cell(cells[*header.positions[0]]));
}

}  // namespace

Result<> read_csv(TextStream& stream, TraceBuilder& builder) {
  const auto header = find_header(stream);
  if (!header) return fail(header.error());
  if (header->separator == ',') builder.assume_decimal_mark('.');
  Cells cells(header->width);
  const auto cell = [&](Column column) {
    return trim_cell(cells[*header->positions[static_cast<std::size_t>(column)]]);
  };
  for (std::int64_t row = header->row + 1; stream.peek() != TextStream::end; ++row) {
    if (const auto read = read_row(stream, header->separator, cells); !read)
      return fail(formatted("row {}: {}", row, read.error()));
    const std::size_t width = filled_width(cells);
    auto added = width <= header->width
                     ? builder.add({row, cell(Column::queued_at), cell(Column::duration_seconds), cell(Column::label)})
                     : fail(formatted("row {}: has {} cells, and the header has {}; put a value that holds the "
                                      "separator in quotes",
                                      row, width, header->width));
    if (!added && !is_no_job(cells, *header)) return added;
    cells.resize(header->width);
  }
  return {};
}

}  // namespace berth::forecast
