#include <algorithm>
#include <array>
#include <utility>

#include <boost/tokenizer.hpp>

#include "base/text.hpp"
#include "forecast/readers.hpp"

namespace berth::forecast {
namespace {

using Cells = std::vector<std::string>;

bool is_line_end(int character) {
  return character == '\n' || character == '\r' || character == TextStream::end;
}

/// Up to a line end outside quotes, in the notation of Boost's tokenizer. Only a cell's first character opens quotes.
Result<std::string> read_row(TextStream& stream, std::string_view separators, std::string_view padding) {
  std::string row;
  bool is_quoted = false;
  while (stream.peek() != TextStream::end && (is_quoted || !is_line_end(stream.peek()))) {
    if (row.size() >= max_row_bytes && !is_quoted)
      return fail(formatted("is longer than {} MiB", max_row_bytes >> 20U));
    if (row.size() >= max_row_bytes) break;
    const auto next = static_cast<char>(stream.get());
    bool is_literal = next == '\\';
    if (next == '"') {
      const std::size_t last = row.find_last_not_of(padding);
      is_literal = is_quoted ? stream.peek() == '"' : last != std::string::npos && !separators.contains(row[last]);
      if (is_literal && is_quoted) stream.get();
      is_quoted = is_quoted == is_literal;
    }
    if (is_literal) row += '\\';
    row += next;
  }
  if (is_quoted) return fail("a quote is opened and not closed");
  if (stream.get() == '\r' && stream.peek() == '\n') stream.get();
  return row;
}

Cells cells_of(const std::string& row, char separator) {
  const boost::tokenizer<boost::escaped_list_separator<char>> cells(
      row, boost::escaped_list_separator<char>('\\', separator));
  return {cells.begin(), cells.end()};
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

/// The first row that names the three columns, with whichever separator makes it so.
Result<Header> find_header(TextStream& stream) {
  constexpr std::string_view separators = ",;\t|";
  Header best;
  for (std::int64_t row = 1; row <= max_title_rows + 1 && stream.peek() != TextStream::end; ++row) {
    const std::string line = read_row(stream, separators, "").value_or("");
    for (const char separator : separators) {
      Header header = as_header(cells_of(line, separator), separator);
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
  Cells cells;
  const auto cell = [&](Column column) {
    return trim_cell(cells[*header->positions[static_cast<std::size_t>(column)]]);
  };
  for (std::int64_t row = header->row + 1; stream.peek() != TextStream::end; ++row) {
    const auto line = read_row(stream, {&header->separator, 1}, " ");
    if (!line) return fail(formatted("row {}: {}", row, line.error()));
    cells = cells_of(*line, header->separator);
    cells.resize(std::max(cells.size(), header->width));
    const std::size_t width = filled_width(cells);
    auto added = width <= header->width
                     ? builder.add({row, cell(Column::queued_at), cell(Column::duration_seconds), cell(Column::label)})
                     : fail(formatted("row {}: has {} cells, and the header has {}; put a value that holds the "
                                      "separator in quotes",
                                      row, width, header->width));
    if (!added && !is_no_job(cells, *header)) return added;
  }
  return {};
}

}  // namespace berth::forecast
