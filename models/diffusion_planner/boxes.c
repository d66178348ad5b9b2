#include "diffusion_planner/boxes.h"

#include <math.h>

enum { CORNERS = 4 };

static double dot(double complex a, double complex b)
{
    return creal(a) * creal(b) + cimag(a) * cimag(b);
}

static double cross(double complex a, double complex b)
{
    return creal(a) * cimag(b) - cimag(a) * creal(b);
}

mt_box mt_box_around(double complex centre, double complex heading, double length, double width)
{
    double complex front = heading * (length / 2);
    double complex left = heading * (width / 2 * I);
    return (mt_box){
        {centre + front + left, centre - front + left, centre - front - left, centre + front - left}};
}

typedef struct shadow {
    double low, high;
} shadow;

static shadow shadow_of(const mt_box *box, double complex axis)
{
    shadow s = {INFINITY, -INFINITY};
    for (int i = 0; i < CORNERS; i++) {
        double at = dot(box->corners[i], axis);
        s = (shadow){at < s.low ? at : s.low, at > s.high ? at : s.high};
    }
    return s;
}

double mt_boxes_overlap(const mt_box *a, const mt_box *b)
{
    double least = INFINITY;
    for (int i = 0; i < CORNERS && least > 0; i++) {
        const double complex *corners = (i < 2 ? a : b)->corners + i % 2;
        double complex edge = corners[1] - corners[0];
        shadow of_a = shadow_of(a, edge);
        shadow of_b = shadow_of(b, edge);
        double shared = fmin(of_a.high, of_b.high) - fmax(of_a.low, of_b.low);
        least = fmin(least, shared > 0 ? shared / sqrt(dot(edge, edge)) : 0);
    }
    return least;
}

static bool holds(const mt_box *box, double complex point)
{
    int sides = 0;
    for (int i = 0; i < CORNERS; i++) {
        double side = cross(box->corners[(i + 1) % CORNERS] - box->corners[i], point - box->corners[i]);
        sides += (side > 0) - (side < 0);
    }
    return sides == CORNERS || sides == -CORNERS;
}

/* Whether the line through a and b passes between c and d. */
static bool parts(double complex a, double complex b, double complex c, double complex d)
{
    return cross(b - a, c - a) * cross(b - a, d - a) < 0;
}

bool mt_segment_meets_box(double complex start, double complex end, const mt_box *box)
{
    for (int i = 0; i < CORNERS; i++) {
        double complex from = box->corners[i];
        double complex to = box->corners[(i + 1) % CORNERS];
        if (parts(start, end, from, to) && parts(from, to, start, end))
            return true;
    }
    return holds(box, start) || holds(box, end);
}
