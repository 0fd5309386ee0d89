// All text arrives as JSON strings, which Typst never parses as markup.
#let report = json(bytes(sys.inputs.report))
#let text-color = rgb("#1b2430")
#let muted-color = rgb("#5d6877")
#let faint-color = rgb("#b4bbc5")
#let grid-color = rgb("#e6e9ed")
#let panel-color = rgb("#f4f6f8")
#let banner-colors = (good: ("#0b6e5c", "#eaf6f2"), doubtful: ("#925a00", "#fdf6e7"), neutral: ("#3c4858", "#f4f6f8"))
#let serif-font = "Libertinus Serif"
#let max-word-length = 33

// Allows a line break anywhere in a word that is longer than `max-word-length`.
#let wrap-long-words(body) = {
  show regex("\\S{" + str(max-word-length + 1) + ",}"): word => word.text.clusters().map(box).join()
  body
}

#set document(title: report.title, description: report.subtitles.join(" · "), date: none)
#set text(font: "DejaVu Sans", size: 7.6pt, fill: text-color, lang: "en", hyphenate: false, ligatures: false)
#set par(leading: 0.62em, spacing: 1em)
#set page(
  paper: "a4",
  margin: (x: 16mm, top: 16mm, bottom: 19mm),
  footer: context text(6.5pt, muted-color)[#report.footer #h(1fr) #counter(page).display("1 / 1", both: true)],
)
#show heading: set text(font: serif-font)
#show heading.where(level: 1): it => block(
  above: 22pt, below: 11pt, width: 100%, stroke: (top: 1.1pt + text-color), inset: (top: 8pt), sticky: true,
  text(15pt, it.body),
)
#show heading.where(level: 2): it => block(
  above: 17pt, below: 8pt, width: 100%, stroke: (top: 0.5pt + faint-color), inset: (top: 7pt), sticky: true,
  text(13pt, it.body),
)

#let render-title(title) = block(below: 6pt, sticky: true, text(8.4pt, weight: "bold", wrap-long-words(title)))

#let render-caption(caption) = if caption != "" {
  block(above: 5pt, text(6.7pt, muted-color, wrap-long-words(caption)))
}

#let render-banner(banner) = {
  let (accent, background) = banner-colors.at(banner.tone).map(rgb)
  let (lead, ..rest) = banner.text.split(": ")
  let body = [#text(14pt, accent, weight: "bold", lead + ":") #rest.join(": ")]
  let figures = banner.figures.map(it => [#text(12pt, weight: "bold", it.value) \ #text(6.5pt, muted-color, it.label)])
  block(fill: background, stroke: (left: 3pt + accent), inset: (x: 12pt, y: 10pt), width: 100%, grid(
    columns: (1fr, auto), column-gutter: 18pt, align: horizon,
    par(leading: 0.58em, text(font: serif-font, 10.5pt, top-edge: 7pt, wrap-long-words(body))),
    stack(spacing: 8pt, ..figures),
  ))
}

#let render-key-figures(data) = block(breakable: false, {
  render-title(data.title)
  let render-figure(it) = block(fill: panel-color, radius: 3pt, inset: 7pt, width: 100%, stack(
    spacing: 5.5pt,
    text(6.6pt, muted-color, it.label), text(13pt, weight: "bold", it.value), text(6.4pt, muted-color, it.comparison),
  ))
  grid(columns: (1fr,) * data.figures.len(), column-gutter: 5pt, ..data.figures.map(render-figure))
  render-caption(data.caption)
})

// Spare width goes to a column of long text if there is one, and otherwise to all columns by their content.
#let compute-column-widths(data) = {
  let all-rows = (data.header, ..data.rows)
  let lengths = range(data.header.len()).map(x => calc.max(..all-rows.map(row => row.at(x).len())))
  let longest = lengths.position(length => length == calc.max(..lengths))
  lengths.enumerate().map(((x, length)) => {
    if data.cell_colors.len() > 0 { if x == 0 { auto } else { 1fr } }
    else if lengths.at(longest) > max-word-length { if x == longest { 1fr } else { auto } }
    else { (length + 3 + if x == 0 and data.row_colors.len() > 0 { 2 } else { 0 }) * 1fr }
  })
}

#let render-table(data) = {
  let has-cell-colors = data.cell_colors.len() > 0
  let is-dense = data.header.len() > 10
  let render-swatch(color) = box(width: 8.5pt, if color != none { square(size: 5pt, radius: 1pt, fill: rgb(color)) })
  let render-row((y, row)) = row.enumerate().map(((x, cell)) => {
    if x == 0 and data.row_colors.len() > 0 { render-swatch(data.row_colors.at(y)) }
    if cell.len() > max-word-length { wrap-long-words(cell) } else { cell }
  })
  block(breakable: data.rows.len() > 22, width: 100%, {
    render-title(data.title)
    set text(if is-dense { 6.4pt } else { 7.1pt })
    table(
      columns: compute-column-widths(data),
      inset: (x: if is-dense { 2.5pt } else { 3.5pt }, y: 3.5pt),
      align: (x, y) => (if x < data.text_column_count { left } else { right }) + (if y == 0 { bottom } else { top }),
      stroke: (x, y) => if y == 0 { (bottom: 0.6pt + text-color) } else if not has-cell-colors { (bottom: 0.4pt + grid-color) },
      fill: (x, y) => if y > 0 {
        if has-cell-colors and data.cell_colors.at(y - 1).at(x) != none { rgb(data.cell_colors.at(y - 1).at(x)) }
        else if y - 1 == data.highlighted_row { panel-color }
      },
      table.header(..data.header.map(cell => text(6.6pt, muted-color, wrap-long-words(cell)))),
      ..data.rows.enumerate().map(render-row).flatten(),
    )
    render-caption(data.caption)
  })
}

#let render-definitions(data) = block(breakable: data.items.len() > 8, {
  if data.title != "" { render-title(data.title) }
  show: wrap-long-words
  if data.stacked {
    for (term, definition) in data.items {
      block(above: 7.5pt, below: 0pt)[#text(6.6pt, muted-color, term) \ #text(7.1pt, definition)]
    }
  } else {
    let cells = data.items.map(((term, definition)) => (strong(term), definition).map(grid.cell.with(breakable: false)))
    grid(columns: (104pt, 1fr), column-gutter: 8pt, row-gutter: 7pt, ..cells.flatten())
  }
})

#let render-chart(chart) = block(breakable: false, {
  render-title(chart.title)
  block(above: 0pt, below: 0pt, image(bytes(chart.svg), format: "svg", width: 100%, alt: chart.title))
  render-caption(chart.caption)
})

// Lines break only at spaces, not after the hyphens of an option, unless a word is too long.
#let render-code(code) = block(fill: panel-color, inset: 8pt, radius: 3pt, width: 100%, {
  set text(font: "DejaVu Sans Mono")
  code.text.split(" ").map(word => if word.len() > 90 { wrap-long-words(word) } else { box(word) }).join(" ")
})

#let renderers = (
  Banner: render-banner,
  KeyFigures: render-key-figures,
  Table: render-table,
  DefinitionList: render-definitions,
  Chart: render-chart,
  Code: render-code,
  Paragraph: paragraph => wrap-long-words(paragraph.text),
)

#let render-block(data) = if data.kind == "Columns" {
  let widths = (data.first_width * 1fr, (1 - data.first_width) * 1fr)
  grid(columns: widths, column-gutter: 17pt, ..data.blocks.map(render-block))
} else {
  renderers.at(data.kind)(data)
}

#show heading.where(level: 1, outlined: false): it => block(below: 9pt, text(23pt, it.body))
#heading(level: 1, outlined: false, bookmarked: true, wrap-long-words(report.title))
#block(below: 12pt, text(font: serif-font, 11pt, muted-color, wrap-long-words(report.subtitles.join(" · "))))

#for (section-index, section) in report.sections.enumerate() {
  if section.new_page { pagebreak(weak: true) }
  if section.title != "" { heading(level: if section.is_subsection { 2 } else { 1 }, wrap-long-words(section.title)) }
  let precedes-subsection = report.sections.at(section-index + 1, default: (is_subsection: false)).is_subsection
  for (block-index, data) in section.blocks.enumerate() {
    // An introductory paragraph stays on the page of what it introduces.
    let is-paragraph = data.kind == "Paragraph"
    let introduces-figure = block-index == 0 and section.blocks.any(other => other.kind != "Paragraph")
    let sticky = data.kind == "Code" or (is-paragraph and (introduces-figure or precedes-subsection))
    block(above: if is-paragraph { 7pt } else { 14pt }, below: 7pt, width: 100%, sticky: sticky, render-block(data))
  }
}
