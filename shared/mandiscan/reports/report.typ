// The layout of the PDF report. All words arrive as data from pdf.py.
#let data = json(bytes(sys.inputs.page))
#let field(name) = data.at(name, default: none)

#let ink = rgb("#17212b")
#let quiet = rgb("#56626e")
#let rule = 0.5pt + rgb("#c5ccd3")
#let tones = (refer: rgb("#b3261e"), open: rgb("#946200"), clear: rgb("#1d6b45"))
#let tone = if data.rejected or data.void { quiet } else { tones.at(data.tone, default: tones.open) }

#set document(title: data.title, author: "Mandiscan")
#set text(font: "Noto Sans", size: 9pt, fill: ink, lang: "en", ligatures: false)
#set par(leading: 0.55em)
#set block(spacing: 3.6mm)
#set page(
  paper: "a4",
  margin: (x: 16mm, top: 14mm, bottom: 22mm),
  footer: text(7.5pt, quiet, block(width: 100%, stroke: (top: rule), inset: (top: 2mm))[
    #data.notice #if data.signature == none [Made by software, and not verified by a clinician.] \
    #data.origin
  ]),
)

#let small(body) = text(7.5pt, quiet, body)
// An identifier with no spaces may be wider than its column.
#let wrapping(value) = {
  show regex("\S{24,}"): word => word.text.clusters().map(box).join(h(0pt))
  value
}

// The width and its interval on a ruler, over the published bands.
#let ruler(bands) = layout(size => {
  let end = calc.max(7, calc.ceil(bands.interval_mm.at(1)))
  let x(mm) = size.width * calc.max(mm, 0) / end
  let centred(mm, dy, body) = place(dx: x(mm) - 15mm, dy: dy, box(width: 30mm, align(center, body)))
  let zones = if bands.limits_mm == none { ((0, end, quiet, "The limits do not apply to this method"),) } else {
    let (low, high) = bands.limits_mm
    ((0, low, tones.refer, "Thin"), (low, high, tones.open, "Intermediate"), (high, end, tones.clear, "Not thinned"))
  }
  block(width: 100%, height: 18mm, {
    for (from, to, colour, name) in zones {
      place(dx: x(from), dy: 8mm, box(
        width: x(to) - x(from), height: 6mm, fill: colour.lighten(82%), stroke: 1pt + white,
        align(center + horizon, text(8pt, colour.darken(25%), name)),
      ))
    }
    for mm in range(end + 1) { centred(mm, 15mm, small(if mm == end [mm#h(4mm)] else [#mm])) }
    let (from, to) = bands.interval_mm.map(x)
    place(dx: from, dy: 5.5mm, line(length: to - from, stroke: 1.2pt + ink))
    for at in (from, to) { place(dx: at, dy: 4.3mm, line(angle: 90deg, length: 2.4mm, stroke: 1.2pt + ink)) }
    place(dx: x(bands.mm) - 1.7mm, dy: 4.3mm, polygon(fill: ink, (0mm, 0mm), (3.4mm, 0mm), (1.7mm, 4mm)))
    centred(bands.mm, 0mm, text(11pt, weight: "bold", bands.text))
  })
})

#grid(
  columns: (1fr, auto), align: bottom,
  text(18pt, weight: "bold", data.title), text(10pt, quiet)[Mandiscan screening report],
)
#block(stroke: (top: 1pt + ink, bottom: rule), inset: (y: 3mm), {
  let cell((name, value), ..style) = [#small(name) \ #text(..style, wrapping(value))]
  let (patient, id, ..rest) = data.identity
  grid(
    columns: (1fr, 1.2fr, 1fr, 1.3fr, 1.8fr), column-gutter: 4mm, row-gutter: 3mm,
    grid.cell(colspan: 4, cell(patient, size: 12pt, weight: "semibold")),
    cell(id, size: 12pt, weight: "semibold"),
    ..rest.map(cell),
  )
})

#if data.rejected { block(width: 100%, fill: ink, inset: 3mm, text(11pt, white, strong(data.signature))) }
#if data.void { block(width: 100%, fill: ink, inset: 3mm, text(11pt, white, strong(data.replacement))) }
#if data.replacement != none and not data.void { block(width: 100%, stroke: 1pt + ink, inset: 2.5mm, strong(data.replacement)) }

#block(width: 100%, fill: tone.lighten(92%), stroke: (left: 3pt + tone), inset: (x: 4mm, y: 3.5mm), {
  block(below: 3mm, text(14pt, tone, weight: "bold", data.verdict))
  block(below: 3mm, text(9.5pt, data.summary))
  if not (data.rejected or data.void) { block(text(9.5pt)[*What to do:* #data.next_step]) }
  if data.by_hand != none { block(above: 3mm)[*By hand:* #data.by_hand] }
})

#if data.signature != none and not data.rejected {
  block(width: 100%, stroke: 1pt + ink, inset: (x: 4mm, y: 2.5mm), text(9.5pt, strong(data.signature)))
}

// Apart from the verdict: it comes from age and weight, not from the radiograph.
#if data.clinical_risk != none {
  let advised = field("dxa_advised") == true
  block(
    width: 100%, inset: (x: 4mm, y: 2.5mm), stroke: if advised { 1pt + ink } else { rule },
    text(if advised { 9.5pt } else { 8.5pt })[*Clinical risk:* #data.clinical_risk],
  )
}

#if field("bands") != none { ruler(data.bands) }

#let regions = field("regions")
#let region-table() = table(
  columns: regions.head.map(_ => auto).slice(1) + (1fr,), align: (x, _) => if x == regions.head.len() - 1 { right } else { left },
  stroke: (_, y) => (bottom: rule), inset: (x, _) => (left: if x == 0 { 0mm } else { 5mm }, right: 0mm, y: 1.4mm),
  table.header(..regions.head.map(small)),
  ..regions.rows.flatten(),
)
#if regions != none {
  if regions.overleaf { strong[All #regions.rows.len() regions are listed overleaf.] } else { region-table() }
}

#let details = {
  let rows = data.at("facts", default: ())
  if field("warnings") not in (none, ()) { rows.push(("Warnings", list(..data.warnings))) }
  if field("limits") != none { rows.push(("Limits of the method", data.limits)) }
  table(
    columns: (36mm, 1fr), stroke: (_, y) => if y > 0 { (top: rule) }, inset: (x: 0mm, y: 1.7mm),
    ..rows.map(((name, value)) => (text(quiet, name), value)).flatten(),
  )
}

// The picture takes the room that the words leave, so that the report stays on one page.
#if field("picture") == none { details } else {
  block(height: 1fr, layout(size => {
    let picture(..size) = image(bytes(data.picture), alt: data.caption, ..size)
    let room = size.height - measure(details, width: size.width).height - 10mm
    let height = calc.min(measure(picture(width: size.width)).height, calc.max(room, 20mm))
    block(width: 100%, below: 1.8mm, align(center, picture(height: height)))
    block(width: 100%, above: 0mm, align(center, small[#data.caption #if field("sections") != none [*Cross-sections follow overleaf.*]]))
    details
  }))
}

#let sections = field("sections")
#let overleaf = regions != none and regions.overleaf
#if overleaf or sections != none {
  set page(header: small(data.identity.slice(0, 2).map(((name, value)) => name + ": " + value).join(" · ")))
  if overleaf { region-table() }
  if sections != none {
    block(sticky: true, text(12pt, weight: "bold")[Panoramic view and cross-sections])
    block(below: 1.8mm, image(bytes(sections.panorama), width: 100%, alt: "Panoramic view"))
    block(above: 0mm, small(sections.caption))
    grid(
      columns: (1fr,) * 4, column-gutter: 3mm, row-gutter: 4mm,
      ..sections.sections.map(section => block(breakable: false, {
        block(below: 2mm, image(bytes(section.picture), width: 100%, alt: section.title))
        text(8pt, weight: "semibold", section.title)
        linebreak()
        small(section.place)
      })),
    )
  }
}
